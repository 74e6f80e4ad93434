/* A sampling event at work, from its rings to its tracks: what the sources in this folder share. */
#ifndef CAPTURE_SAMPLES_SAMPLING_H
#define CAPTURE_SAMPLES_SAMPLING_H

#include "capture/perf_event/ring_keeper.h"
#include "capture/samples/waits.h"
#include "capture/source.h"
#include "decode/perf/translate.h"

struct sampling {
    struct capture capture;
    size_t ring_size;
    struct capture_target target; /* the plan's, which owns it */
    bool is_attached;             /* to that, and not to a command */
    bool starts_paused;

    bool has_samples; /* or else there are only waits, and the attributes are a dummy's */
    struct perf_event_attr attributes;
    perf_event sampled;
    perf_event sideband; /* apart, so that mappings are still heard of during a pause */
    struct perf_rings rings;
    struct ring_keeper *keeper; /* or null */
    struct perf_order order;
    struct translator translator;

    struct watch *watch;    /* or null */
    bool fits_copies;       /* stacks' copies may be longer than asked, if the rings have room */
    bool unwinds_in_kernel; /* the samples come as its sightings */
    struct wait_stacks wait_stacks;
    struct waits *waits;                   /* or null */
    struct syscall_stacks *syscall_stacks; /* or null */
    id_list stack;
    struct map gone; /* with --every: the set of tasks that the last sweep found to be gone */
};

static inline struct sampling *sampling_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct sampling, capture);
}

/* Adds the type of track. The caller sets `capture` and `ring_size`. */
void sampling_start(struct sampling *sampling, const struct perf_event_attr *attributes,
                    const struct capture_plan *plan);

/*
 * Then adds what the plan asks for besides, as far as this user may have it, and says what is
 * lacking. Without BPF, the samples are as the attributes say. A `ring_size` that is set by now
 * is that of its rings too.
 */
void sampling_add_watch(struct sampling *sampling, struct watch_plan wanted,
                        const struct capture_plan *plan);

/* The usual size, or less on a machine with many processors. */
size_t sampling_fair_ring_size(size_t usual);

/* Opens the events. A command's begin at its exec. A target needs no `pid`, and enabling. */
bool sampling_attach(struct sampling *sampling, pid_t pid, struct error *error);

/* Once the sideband knows a target's processes, or a command's events are open. */
bool sampling_begin(struct sampling *sampling, pid_t command, struct error *error);

/* In place of sampling_attach(), for a target: also reads up on what it is running already. */
bool sampling_attach_target(struct sampling *sampling, struct error *error);

/* As a capture's `pause`. */
void sampling_pause(struct capture *capture, bool paused);

/* Closes whatever that opened. */
void sampling_detach(struct sampling *sampling);

uint64_t sampling_now(struct capture *capture);
void sampling_end_period(struct capture *capture);
void sampling_forget(struct capture *capture, const struct map *idle);

/*
 * Empties the rings, and delivers what happened up to a time of time_now()'s. That must have
 * passed, so that whatever led up to it is in the rings.
 */
bool sampling_deliver(struct sampling *sampling, uint64_t until, struct sink *sink,
                      struct error *error);

/* As a capture's `step`, `flush` and `stop`. */
bool sampling_step(struct sampling *sampling, struct sink *sink, struct error *error);
bool sampling_flush(struct capture *capture, struct sink *sink, bool to_now, struct error *error);
bool sampling_stop(struct sampling *sampling, struct sink *sink, struct error *error);

void sampling_free(struct sampling *sampling);

/* The rest is for cpu-clock, which counts on where it may not sample. All is in nanoseconds. */
struct unsampled_time {
    uint64_t running;  /* sampled or not */
    uint64_t all;      /* the part of that with no samples */
    uint64_t at_exits; /* the most of it that can be due to threads ending */
};

uint64_t sampling_period(const struct sampling *sampling);

/* Whether a shortfall is worth a warning. */
bool sampling_is_notable(const struct sampling *sampling, uint64_t part, uint64_t whole);

/* Also warns if short-lived threads took much of it. */
struct unsampled_time sampling_find_unsampled(const struct sampling *sampling);

#endif
