#include "analysis/timeline/state_spans.h"

#include "analysis/waits/idleness.h"

struct state_spans {
    struct state_intervals intervals;
    const struct spans *owner;
    VECTOR(bool) is_live;  /* by track */
    struct map own_frames; /* from a stack to 1 + what own_function_of() gives */
};

/* 1 + the innermost of the program's own functions, or 0. */
static uint32_t own_function_of(struct state_spans *states, uint32_t stack)
{
    const struct wait_frame *frames = states->intervals.frames.items;
    uint64_t known = map_get(&states->own_frames, stack);
    if (known)
        return (uint32_t)(known - 1);

    uint32_t own = intervals_lack_stack(&states->intervals, stack) ? 0 : stack;
    while (own && idleness_is_plumbing(states->owner->catalog, frames[own].function))
        own = frames[own].caller;

    uint32_t function = own ? 1 + frames[own].function : 0;
    map_put(&states->own_frames, stack, 1 + (uint64_t)function);
    return function;
}

static void take_interval(void *context, const struct state_interval *interval)
{
    struct state_spans *states = context;
    const struct state_intervals *intervals = &states->intervals;
    const struct track *tracks = states->owner->catalog->tracks.items;

    *vector_reach(&states->is_live, interval->track) = interval->state != INTERVAL_END;
    if (interval->state >= STATES)
        return;

    struct span_wait wait = {
        .function = own_function_of(states, interval->stack),
        .is_preempted = interval->flags & WAIT_PREEMPTED,
    };
    if (intervals_syscall(intervals, interval->stack))
        wait.syscall = 1 + intervals->frames.items[interval->stack].function;

    bool was_woken = interval->state == STATE_BLOCKED && !(interval->flags & WAIT_GOES_ON);
    wait.is_by_interrupt = was_woken && interval->flags & WAIT_BY_INTERRUPT;
    if (was_woken && !wait.is_by_interrupt && interval->waker) {
        wait.waker = 1 + tracks[interval->waker - 1].thread;
        wait.is_waker_shown = *vector_reach(&states->is_live, interval->waker - 1);
    }

    states->owner->take(states->owner->context,
                        &(struct span){(enum span_kind)(SPAN_RUNNING + interval->state),
                                       tracks[interval->track].thread, .start = interval->start,
                                       .end = interval->end, .wait = wait, .futex = interval->futex,
                                       .file = intervals_file(intervals, interval->file)});
}

struct state_spans *state_spans_create(const struct spans *owner)
{
    struct state_spans *states = memory_new(struct state_spans);

    states->owner = owner;
    intervals_start(&states->intervals, owner->catalog, take_interval, states);
    return states;
}

struct sink *state_spans_sink(struct state_spans *states)
{
    return &states->intervals.sink;
}

void state_spans_finish(struct state_spans *states)
{
    if (!states)
        return;

    intervals_finish(&states->intervals);
    intervals_free(&states->intervals);
    vector_free(&states->is_live);
    map_free(&states->own_frames);
    free(states);
}
