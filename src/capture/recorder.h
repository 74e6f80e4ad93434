/* Runs live sources into a destination: the command, signals, `sonde control` and the timers. */
#ifndef CAPTURE_RECORDER_H
#define CAPTURE_RECORDER_H

#include "capture/child_processes.h"
#include "capture/coverage.h"
#include "capture/destination.h"
#include "capture/rotation/rotation.h"
#include "capture/signals.h"
#include "capture/source.h"
#include "capture/syscall_stacks.h"
#include "model/time_span.h"

#define RECORDING_FAILED 125

struct recorder;

/* Someone who looks on while it records. */
struct watcher {
    uint64_t period;
    int descriptor;

    /* Once a period, with all so far delivered. */
    void (*look)(struct watcher *watcher, struct recorder *recorder);

    /* When the descriptor is readable. */
    void (*attend)(struct watcher *watcher, struct recorder *recorder);
};

struct recorder_plan {
    const struct source *source;
    const void *settings;                    /* the source's own */
    VECTOR(const struct source *) followers; /* recorded beside it, on its time axis */
    const void *sampler_settings;            /* those of the source's sampler */
    struct capture_plan capture;
    struct destination_plan destination;
    struct rotation_plan rotation;

    uint64_t delay;
    uint64_t duration;       /* from the end of the delay; 0 for no limit */
    bool terminates;         /* sends the command SIGTERM if the recording ends first */
    bool publishes_at_once;  /* and not only when there is something in the file */
    struct watcher *watcher; /* or null */
};

struct recorder {
    struct recorder_plan plan;
    struct capture *capture;
    struct coverage coverage;
    struct syscall_stacks syscall_stacks;
    struct destination destination; /* with --every, the current period's */
    struct rotation *rotation;      /* or null */
    struct sink *sink;              /* null if there is no file left to write */
    struct child_processes children;
    struct signals signals;
    int listener;

    bool is_paused;
    bool should_stop;
    bool found_nothing; /* the source worked, and its target gave it nothing to record */
    unsigned interrupts;
    int stopper; /* the connection that asked it to stop, or -1 */
    uint64_t start;
    struct time_span span; /* of the file that is being written */
    uint64_t span_start;   /* by time_now() */
};

/*
 * Returns 0 once it is recording and the command runs; otherwise the exit code. Free the recorder
 * either way.
 */
int recorder_start(struct recorder *recorder, const struct recorder_plan *plan,
                   struct error *error);

/* Returns when the file is finished, which may be before the command is. */
bool recorder_run(struct recorder *recorder, struct error *error);

/* Waits for the command, and returns its exit code: 0 if there is none. */
int recorder_wait(struct recorder *recorder);

void recorder_free(struct recorder *recorder);

#endif
