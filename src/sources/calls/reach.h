/* How a command's probes come to reach the recorder, and why they did not. */
#ifndef SOURCES_CALLS_REACH_H
#define SOURCES_CALLS_REACH_H

#include "base/error.h"
#include "base/vector.h"

/* Adds the NAME=VALUE settings that preload the runtime. */
bool reach_add_preload(text_list *environment, struct error *error);

/* For a command from which no probe was heard. Returns false. */
bool reach_explain_silence(const char *command, struct error *error);

#endif
