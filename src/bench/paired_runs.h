/* Records two commands for `sonde diff --run`: in pairs, each in random order, until it is enough.
 */
#ifndef BENCH_PAIRED_RUNS_H
#define BENCH_PAIRED_RUNS_H

#include "views/report/diff.h"

#include <signal.h>

struct paired_plan {
    text_list commands; /* before and after, as the user wrote them */
    const char *source; /* with its options; null for the one that suits the gate */
    const char *folder; /* to keep the recordings in; or null */
    bool may_fail;
    double precision; /* as in a struct stopping */
    uint64_t duration;
    uint64_t most_pairs; /* or 0 */
    const struct gate *gate;

    /* Adds a recording to the diff. It leaves out one that is incomplete, unless told to keep it.
     */
    bool (*add_run)(void *context, enum side_index side, const char *path, bool keeps_incomplete,
                    struct error *error);
    void *context;

    const volatile sig_atomic_t *is_interrupted;
    void (*show_progress)(double fraction);
};

/* Whether its commands and source are well formed. */
bool paired_runs_check(const struct paired_plan *plan, struct error *error);

/* If it succeeds, the diff has at least one pair. */
bool paired_runs_record(const struct paired_plan *plan, struct diff *diff,
                        struct diff_session *session, struct error *error);

#endif
