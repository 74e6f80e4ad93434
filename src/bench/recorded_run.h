/* One run of a command under `sonde record`, in a fresh process. */
#ifndef BENCH_RECORDED_RUN_H
#define BENCH_RECORDED_RUN_H

#include "base/vector.h"

#include <signal.h>

struct recorded_run {
    const text_list *recorder; /* sonde's path, "record", the source and its options */
    const text_list *command;
    const char *subject; /* what to blame for a failure */
    const char *path;    /* of the recording */
    bool may_fail;       /* by its exit status; a crash is an error all the same */

    uint64_t deadline; /* by time_now() */
    const volatile sig_atomic_t *is_interrupted;
};

enum run_ending {
    RUN_RECORDED,
    RUN_CUT_SHORT, /* at the deadline or by an interrupt; its processes have been ended */
    RUN_FAILED,
};

/* The command has no input, and its output is discarded. An error quotes its last complaints. */
enum run_ending recorded_run(const struct recorded_run *run, struct error *error);

#endif
