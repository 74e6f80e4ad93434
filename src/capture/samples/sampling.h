/* A sampling event at work, from its rings to its tracks: what `samples` and the sampler share. */
#ifndef CAPTURE_SAMPLES_SAMPLING_H
#define CAPTURE_SAMPLES_SAMPLING_H

#include "capture/perf_event/ring_keeper.h"
#include "capture/source.h"
#include "decode/perf/translate.h"

struct sampling {
    struct capture capture;
    size_t ring_size;
    struct capture_target target; /* the plan's, which owns it */
    bool is_attached;             /* to that, and not to a command */
    bool starts_paused;

    struct perf_event_attr attributes;
    perf_event sampled;
    perf_event sideband; /* apart, so that mappings are still heard of during a pause */
    struct perf_rings rings;
    struct ring_keeper *keeper; /* or null */
    struct perf_order order;
    struct translator translator;
};

static inline struct sampling *sampling_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct sampling, capture);
}

/* Adds the type of track. The caller sets `capture` and `ring_size`. */
void sampling_start(struct sampling *sampling, const struct perf_event_attr *attributes,
                    const struct capture_plan *plan);

/* The usual size, or less on a machine with many processors. */
size_t sampling_fair_ring_size(size_t usual);

/* Opens the events. A command's begin at its exec. A target needs no `pid`, and enabling. */
bool sampling_attach(struct sampling *sampling, pid_t pid, struct error *error);

/* Closes whatever that opened. */
void sampling_detach(struct sampling *sampling);

uint64_t sampling_now(struct capture *capture);

/*
 * Empties the rings, and delivers what happened up to a time of time_now()'s. That must have
 * passed, so that whatever led up to it is in the rings.
 */
bool sampling_deliver(struct sampling *sampling, uint64_t until, struct sink *sink,
                      struct error *error);

/* As a capture's `stop`. */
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
