/* How a command's probes come to reach the recorder, and why they did not. */
#ifndef CAPTURE_CALLS_PRELOAD_H
#define CAPTURE_CALLS_PRELOAD_H

#include "base/error.h"
#include "model/recording.h"

/* Adds the NAME=VALUE settings that preload the runtime. */
bool preload_add(text_list *environment, struct error *error);

/* Names the files whose probes ran and were not heard, while others were. */
void preload_note_absent(struct diagnostics *diagnostics, const text_list *paths);

/* For a command from which no probe was heard. Returns false. */
bool preload_explain_silence(const char *command, const text_list *absent, struct error *error);

#endif
