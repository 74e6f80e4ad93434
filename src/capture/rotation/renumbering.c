#include "capture/rotation/renumbering.h"

#include "model/batcher.h"
#include "model/catalog_reuse.h"

#define IDLE_AGE 2

struct renumbered_track {
    id_list stack;     /* by the live catalog's ids */
    uint64_t time;     /* of the last event that was passed on */
    bool has_begun;    /* one was, in any period */
    bool is_in_period; /* one was in this period */

    /* The enter of a system call that has not returned. */
    bool is_holding;
    struct event held;
    struct detail *held_detail;
};

struct renumbering {
    struct sink sink;
    struct sink *output;
    struct catalog *live;
    struct catalog *period;
    bool keeps_times;
    size_t phases; /* of the live catalog's, those that some period has */

    VECTOR(struct renumbered_track) states; /* by live track */
    VECTOR(uint8_t) ages; /* by live function: how many searches for idle ones have passed it */

    /* From the live catalog's ids to 1 + the period's, or 0. */
    id_list modules;
    id_list functions;
    id_list threads;
    id_list tracks;

    uint64_t values[DETAIL_MOST_VALUES];
    struct batcher batcher;
};

static uint32_t adopt_module(struct renumbering *renumbering, uint32_t id)
{
    if (id == NO_MODULE)
        return NO_MODULE;

    uint32_t *known = vector_reach(&renumbering->modules, id);
    if (!*known)
        *known = 1 + catalog_add_module(renumbering->period, &renumbering->live->modules.items[id]);
    return *known - 1;
}

static uint32_t add_function(struct renumbering *renumbering, uint32_t id)
{
    struct function function = renumbering->live->functions.items[id];

    function.module = adopt_module(renumbering, function.module);
    *vector_reach(&renumbering->functions, id) =
        1 + catalog_add_function(renumbering->period, &function);
    return renumbering->functions.items[id] - 1;
}

static inline uint32_t adopt_function(struct renumbering *renumbering, uint32_t id)
{
    if (LIKELY(id < renumbering->functions.count && renumbering->functions.items[id]))
        return renumbering->functions.items[id] - 1;
    return add_function(renumbering, id);
}

static struct track_type *adopt_type(struct renumbering *renumbering, const struct track_type *type)
{
    struct track_type copy = *type;

    if (!renumbering->keeps_times)
        copy.capabilities &= ~(unsigned)HAS_TIMELINE;

    /* These totals come only at the end, and are of the whole run. */
    if (copy.capabilities & HAS_BLOCK_TOTALS)
        copy.capabilities = (copy.capabilities & ~(unsigned)HAS_BLOCK_TOTALS) | IS_LEFT_OUT;

    catalog_set_type(renumbering->period, type->id, copy);
    return renumbering->period->types.items[type->id];
}

static uint32_t adopt_track(struct renumbering *renumbering, uint32_t id)
{
    if (*vector_reach(&renumbering->tracks, id))
        return renumbering->tracks.items[id] - 1;

    struct track track = renumbering->live->tracks.items[id];
    uint32_t *thread = vector_reach(&renumbering->threads, track.thread);
    if (!*thread)
        *thread =
            1 + catalog_add_thread(renumbering->period, catalog_thread_of(renumbering->live, id));

    track.type = adopt_type(renumbering, track.type);
    track.thread = *thread - 1;
    renumbering->tracks.items[id] = 1 + catalog_add_track(renumbering->period, track, NULL);
    return renumbering->tracks.items[id] - 1;
}

static void update_track(struct renumbering *renumbering, uint32_t id)
{
    struct catalog *period = renumbering->period;
    const struct track *theirs = &renumbering->live->tracks.items[id];
    const struct thread *thread = catalog_thread_of(renumbering->live, id);
    uint32_t known = *vector_reach(&renumbering->threads, theirs->thread);

    /* The period may have the thread through another of its tracks. */
    for (uint32_t track = (uint32_t)period->tracks.count; known && thread->name && track-- > 0;) {
        const char *name = period->threads.items[known - 1].name;
        if (name && strcmp(name, thread->name) == 0)
            break;
        if (period->tracks.items[track].thread == known - 1)
            catalog_name_thread(period, track, thread->name);
    }

    uint32_t ours = *vector_reach(&renumbering->tracks, id);
    if (ours && period->tracks.items[ours - 1].probe_cost != theirs->probe_cost)
        catalog_set_probe_cost(period, ours - 1, theirs->probe_cost);
    if (ours && catalog_type_of(period, ours - 1)->id != theirs->type->id)
        catalog_set_track_type(period, ours - 1, adopt_type(renumbering, theirs->type));
}

static void update_function(struct renumbering *renumbering, uint32_t id)
{
    const struct function *theirs = &renumbering->live->functions.items[id];
    uint32_t ours = *vector_reach(&renumbering->functions, id);
    if (!ours)
        return;

    if (theirs->is_counted)
        catalog_mark_counted(renumbering->period, ours - 1);
    if (theirs->name && !renumbering->period->functions.items[ours - 1].name)
        catalog_name_function(renumbering->period, ours - 1, theirs->name,
                              adopt_module(renumbering, theirs->module));
}

/* No writer follows the live catalog, so its lists of changes are this one's to empty. */
static void take_changes(struct renumbering *renumbering)
{
    struct catalog *live = renumbering->live;

    vector_each(id, &live->track_changes)
        update_track(renumbering, *id);
    vector_each(id, &live->function_changes)
        update_function(renumbering, *id);
    live->track_changes.count = live->function_changes.count = 0;
}

static const struct detail *renumber_wait(struct renumbering *renumbering, struct detail *wait)
{
    uint64_t *values = renumbering->values;

    wait->value_count = MIN(wait->value_count, DETAIL_MOST_VALUES);
    for (size_t i = 0; i < wait->value_count; i++) {
        values[i] = wait->values[i];
        if (i == WAIT_WAKER && values[i])
            values[i] = 1 + adopt_track(renumbering, (uint32_t)values[i] - 1);
        else if (i >= WAIT_WAKER_STACK)
            values[i] = adopt_function(renumbering, (uint32_t)values[i]);
    }
    wait->values = values;
    return wait;
}

/* The time since the track's last event has yet to be charged, unless the track is of samples. */
static void resume_track(struct renumbering *renumbering, uint32_t id, uint64_t now)
{
    struct renumbered_track *track = &renumbering->states.items[id];
    const struct track_type *type = catalog_type_of(renumbering->live, id);
    uint64_t time = track_type_is_sampled(type) ? now : track->time;

    batcher_begin(&renumbering->batcher, renumbering->output, adopt_track(renumbering, id), 0);
    if (type->kind == TRACK_STATES && track->has_begun)
        batcher_add(&renumbering->batcher, EVENT_TICK, 0, time);
    vector_each(function, &track->stack)
        batcher_add(&renumbering->batcher, EVENT_PUSH, adopt_function(renumbering, *function),
                    time);
    track->is_in_period = track->has_begun = true;
}

/* A frame that is popped before anything has happened in it has no place in the period. */
static bool is_stale_pop(const struct renumbering *renumbering, uint32_t id,
                         const struct event *event)
{
    return event->kind == EVENT_POP && !event->detail &&
           (event->time == renumbering->states.items[id].time ||
            track_type_is_sampled(catalog_type_of(renumbering->live, id)));
}

static inline void pass_event(struct renumbering *renumbering, uint32_t id, struct event event,
                              const struct detail *detail)
{
    struct renumbered_track *track = &renumbering->states.items[id];
    struct detail wait;

    if (UNLIKELY(!track->is_in_period) && is_stale_pop(renumbering, id, &event)) {
        track->stack.count--;
        return;
    }
    if (UNLIKELY(!track->is_in_period))
        resume_track(renumbering, id, event.time);

    if (event_pushes(event.kind)) {
        vector_push(&track->stack, event.id);
        event.id = adopt_function(renumbering, event.id);
    } else if (event_pops(event.kind)) {
        track->stack.count--;
    }
    track->time = event.time;

    if (LIKELY(!detail)) {
        batcher_add(&renumbering->batcher, event.kind, event.id, event.time);
        return;
    }
    wait = *detail;
    batcher_add_detailed(&renumbering->batcher, event.kind, event.id, event.time,
                         detail->type == DETAIL_WAIT ? renumber_wait(renumbering, &wait) : detail);
}

static bool only_passes_time(const struct event *event)
{
    return event->kind == EVENT_TICK && !event->id;
}

/*
 * A system call's latency and result are read from its enter and its end together. So one that is
 * under way is held back, and is whole in the period in which it ends.
 */
static void pass_events(struct renumbering *renumbering, const struct batch *batch)
{
    struct renumbered_track *track = &renumbering->states.items[batch->track];
    size_t end = batch->count;
    size_t next = 0;

    while (track->is_holding && next < end && only_passes_time(&batch->events[next]))
        next++;
    if (track->is_holding && (next < end || batch->ends_track)) {
        pass_event(renumbering, batch->track, track->held, track->held_detail);
        free(track->held_detail);
        track->held_detail = NULL;
        track->is_holding = false;
        next = 0;
    }

    while (end > next && only_passes_time(&batch->events[end - 1]))
        end--;
    bool holds = end > next && !batch->ends_track && batch->events[end - 1].kind == EVENT_ENTER &&
                 catalog_is_syscall(renumbering->live, batch->events[end - 1].id);
    for (end = holds ? end - 1 : batch->count; next < end; next++)
        pass_event(renumbering, batch->track, batch->events[next],
                   event_detail(batch, &batch->events[next]));

    if (holds) {
        track->is_holding = true;
        track->held = batch->events[end];
        track->held_detail = detail_copy(event_detail(batch, &track->held));
    }
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct renumbering *renumbering = CONTAINER_OF(sink, struct renumbering, sink);
    struct renumbered_track *track = vector_reach(&renumbering->states, batch->track);

    take_changes(renumbering);
    if (track->is_in_period)
        batcher_begin(&renumbering->batcher, renumbering->output,
                      adopt_track(renumbering, batch->track), 0);
    if (!(catalog_type_of(renumbering->live, batch->track)->capabilities & HAS_BLOCK_TOTALS))
        pass_events(renumbering, batch);

    bool ok =
        !track->is_in_period || batcher_finish(&renumbering->batcher, batch->ends_track, error);
    if (batch->ends_track) {
        vector_free(&track->stack);
        *track = (struct renumbered_track){0};
        catalog_end_track(renumbering->live, batch->track);
    }
    return ok;
}

struct renumbering *renumbering_create(struct catalog *live, bool keeps_times)
{
    struct renumbering *renumbering = memory_new(struct renumbering);

    renumbering->sink.take = take_batch;
    renumbering->live = live;
    renumbering->keeps_times = keeps_times;
    return renumbering;
}

struct sink *renumbering_sink(struct renumbering *renumbering)
{
    return &renumbering->sink;
}

static void note_uses(struct renumbering *renumbering)
{
    for (size_t id = 0; id < renumbering->functions.count; id++) {
        if (renumbering->functions.items[id])
            *vector_reach(&renumbering->ages, id) = 0;
    }
}

struct catalog *renumbering_begin_period(struct renumbering *renumbering)
{
    note_uses(renumbering);
    renumbering->modules.count = renumbering->functions.count = 0;
    renumbering->threads.count = renumbering->tracks.count = 0;
    vector_each(track, &renumbering->states)
        track->is_in_period = false;

    renumbering->period = catalog_create();
    vector_each(type, &renumbering->live->types)
        adopt_type(renumbering, *type);
    return renumbering->period;
}

void renumbering_send_to(struct renumbering *renumbering, struct sink *output)
{
    renumbering->output = output;
}

/* The last one stays, as a source may ask whether there have been any. */
static void move_phases(struct renumbering *renumbering)
{
    struct catalog *live = renumbering->live;
    if (renumbering->phases == live->phases.count)
        return;

    for (size_t i = renumbering->phases; i < live->phases.count; i++)
        catalog_add_phase(renumbering->period, &live->phases.items[i]);
    for (size_t i = 0; i + 1 < live->phases.count; i++)
        free(live->phases.items[i].name);
    vector_drop_leading(&live->phases, live->phases.count - 1);
    renumbering->phases = 1;
}

void renumbering_sync(struct renumbering *renumbering)
{
    vector_each(type, &renumbering->live->types)
        adopt_type(renumbering, *type);
    take_changes(renumbering);
    move_phases(renumbering);
}

struct map renumbering_find_idle(struct renumbering *renumbering)
{
    struct map idle = {0};

    note_uses(renumbering);
    vector_each(track, &renumbering->states) {
        vector_each(function, &track->stack)
            *vector_reach(&renumbering->ages, *function) = 0;
    }

    /* Its age starts again, as it may be retired now and its id given to a new function. */
    for (uint32_t id = 0; id < renumbering->live->functions.count; id++) {
        uint8_t *age = vector_reach(&renumbering->ages, id);
        if (++*age > IDLE_AGE) {
            map_put(&idle, id, true);
            *age = 0;
        }
    }
    vector_each(id, &renumbering->live->retired_functions)
        *vector_reach(&renumbering->ages, *id) = 0;
    return idle;
}

void renumbering_free(struct renumbering *renumbering)
{
    if (!renumbering)
        return;

    vector_each(track, &renumbering->states) {
        vector_free(&track->stack);
        free(track->held_detail);
    }
    vector_free(&renumbering->states);
    vector_free(&renumbering->ages);
    vector_free(&renumbering->modules);
    vector_free(&renumbering->functions);
    vector_free(&renumbering->threads);
    vector_free(&renumbering->tracks);
    free(renumbering);
}
