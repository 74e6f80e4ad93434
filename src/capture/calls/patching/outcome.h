/* Tells the recording what was patched, and what was left alone and why. */
#ifndef CAPTURE_CALLS_PATCHING_OUTCOME_H
#define CAPTURE_CALLS_PATCHING_OUTCOME_H

#include "capture/calls/patching/binaries.h"

/* Replaces what it said before. Returns how many functions are patched. */
size_t patch_outcome_note(const struct binaries *binaries, uint64_t longest_pause);

/* For when there are none. Returns false. */
bool patch_outcome_explain_nothing(const struct binaries *binaries, const char *subject,
                                   struct error *error);

/* At the end: warns of each pattern that found nothing. */
void patch_outcome_note_unmatched(const struct binaries *binaries);

#endif
