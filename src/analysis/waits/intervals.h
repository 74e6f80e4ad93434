/*
 * A sink that turns tracks of states into whole intervals, with a long wait's parts joined, and
 * hands those of all tracks on in order of their ends. It holds them only until a watermark passes.
 */
#ifndef ANALYSIS_WAITS_INTERVALS_H
#define ANALYSIS_WAITS_INTERVALS_H

#include "base/string_map.h"
#include "model/stream.h"

/* A stack is the index of its innermost frame. The first stands for the empty stack. */
struct wait_frame {
    uint32_t function;
    uint32_t caller;
};

/* Besides those of enum thread_activity. */
enum {
    INTERVAL_UNKNOWN = STATES, /* a gap or a pause */
    INTERVAL_LEFT_OUT,         /* before the track began, or between the parts that are read */
    INTERVAL_END,              /* of the track */
};

struct state_interval {
    uint64_t start;
    uint64_t end;
    uint64_t order; /* of arrival */
    uint64_t futex;
    uint32_t track;
    uint32_t stack;
    uint32_t file;  /* 1 + an entry of `files`, or 0 */
    uint32_t waker; /* 1 + a track, or 0 */
    uint32_t waker_stack;
    uint8_t state;
    uint8_t flags; /* enum wait_flag. With WAIT_GOES_ON, its end was not seen */
};

struct state_intervals {
    struct sink sink;
    const struct catalog *catalog;
    void (*take)(void *context, const struct state_interval *interval);
    void *context;

    VECTOR(struct wait_frame) frames;
    struct string_map files;

    struct map callees;
    VECTOR(struct interval_track) tracks;
    VECTOR(struct state_interval) heap;
    uint64_t arrivals;
};

void intervals_start(struct state_intervals *intervals, const struct catalog *catalog,
                     void (*take)(void *context, const struct state_interval *interval),
                     void *context);

/* Hands on what is still held. */
void intervals_finish(struct state_intervals *intervals);

static inline const char *intervals_file(const struct state_intervals *intervals, uint32_t file)
{
    return file ? intervals->files.entries.items[file - 1].key : NULL;
}

/* The name of the system call on top of a stack, or null. */
const char *intervals_syscall(const struct state_intervals *intervals, uint32_t stack);

/* Whether a stack is empty, or only STACK_UNKNOWN. */
bool intervals_lack_stack(const struct state_intervals *intervals, uint32_t stack);

void intervals_free(struct state_intervals *intervals);

#endif
