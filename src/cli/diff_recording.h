/* The part of `sonde diff` that runs commands, which a build that only reads lacks. */
#ifndef CLI_DIFF_RECORDING_H
#define CLI_DIFF_RECORDING_H

#include "bench/paired_runs.h"

bool diff_recording_check(const struct paired_plan *plan, struct error *error);

/* paired_runs_record() with progress. `interruption` gets the number of a signal that ended it. */
bool diff_recording_run(struct paired_plan *plan, struct diff *diff, struct diff_session *session,
                        int *interruption, struct error *error);

#endif
