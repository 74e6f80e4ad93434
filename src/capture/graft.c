#include "capture/graft.h"

#include "decode/perf/stack.h"
#include "model/event_queue.h"
#include "model/stack_setter.h"

/* How many timed frames in a row a sample may lack, because they were inlined. */
#define MOST_INLINED_FRAMES 32

/* In place of a kind of event: the id now belongs to another thread, or another program. */
#define NEW_STACK EVENT_KINDS

/* A thread's timed calls, followed only as far as its samples have been. */
struct timed_stack {
    uint64_t tid;
    uint32_t track;
    uint64_t first; /* the times of that track's events */
    uint64_t last;
    bool has_ended;

    VECTOR(struct event) ahead;
    size_t next;
    uint64_t needed_from; /* by a sample that is waiting */

    id_list functions;
    bool has_paused; /* since its last call or return */
};

struct held_samples {
    uint32_t track;
    uint64_t tid;
    bool has_ended;
    struct event_queue queue;
    uint64_t time;
    id_list sampled; /* outermost first, as of the queue's start */
    id_list shown;
};

struct graft {
    struct sink sink;
    struct sink *output;
    struct catalog *catalog;

    VECTOR(struct timed_stack *) stacks;
    struct map stacks_by_tid;
    VECTOR(bool) has_begun; /* by track */
    VECTOR(struct held_samples *) held;
    struct map held_by_track;

    id_list joined; /* innermost first */
    VECTOR(uint64_t) values;
    struct batcher batcher;
};

static void follow_calls(struct timed_stack *stack, uint64_t until)
{
    for (; stack->next < stack->ahead.count; stack->next++) {
        const struct event *event = &stack->ahead.items[stack->next];
        if (event->time > until)
            break;

        if (event_pushes(event->kind))
            vector_push(&stack->functions, event->id);
        else if (event_pops(event->kind))
            stack->functions.count--;
        else if (event->kind == NEW_STACK)
            stack->functions.count = 0;
        stack->has_paused = event->kind == EVENT_SKIP && event->id == SKIP_PAUSE;
    }
}

/* A thread that has missed calls, in a pause or a gap, says where it is only at its next. */
static bool is_out_of_date(const struct timed_stack *stack)
{
    if (stack->next == stack->ahead.count)
        return stack->has_paused;

    const struct event *next = &stack->ahead.items[stack->next];
    return next->kind == EVENT_SKIP && (next->id == SKIP_PAUSE || next->id == SKIP_GAP);
}

/*
 * Pairs the sampled frames with timed ones, from the top down, and returns how many of those lie
 * beyond them. The top frame may not have reached its probe yet, and a counted function's timed
 * frame may be an old one, so neither is looked for further down.
 */
static size_t count_outer_frames(const struct catalog *catalog, const id_list *timed,
                                 const id_list *sampled)
{
    size_t outer = timed->count - catalog_is_syscall(catalog, *vector_last(timed));

    for (size_t i = 0; i < sampled->count; i++) {
        uint32_t function = sampled->items[i];
        size_t reach =
            !i || catalog->functions.items[function].is_counted ? 1 : 1 + MOST_INLINED_FRAMES;

        for (size_t depth = outer; depth && outer - depth < reach; depth--) {
            if (timed->items[depth - 1] == function) {
                outer = depth - 1;
                break;
            }
        }
    }
    return outer;
}

static bool is_truncated(const struct catalog *catalog, const id_list *stack)
{
    const struct function *root = &catalog->functions.items[stack->items[0]];

    return root->module == NO_MODULE && function_is_truncation(root);
}

static void join_stacks(struct graft *graft, const id_list *sampled, struct timed_stack *stack,
                        uint64_t time)
{
    id_list *joined = &graft->joined;

    joined->count = 0;
    for (size_t i = sampled->count; i-- > 0;)
        vector_push(joined, sampled->items[i]);
    if (!stack || !is_truncated(graft->catalog, sampled))
        return;

    follow_calls(stack, time);
    if (is_out_of_date(stack) || !stack->functions.count)
        return;

    /* With the outermost timed call in sight, it has the root that the track of calls has. */
    size_t outer = count_outer_frames(graft->catalog, &stack->functions, joined);
    joined->count -= !outer;
    while (outer)
        vector_push(joined, stack->functions.items[--outer]);
}

/* Only the outer end of a stack has changed, and timed calls do not say where they were made. */
static void pass_sample(struct graft *graft, const struct queued_event *sample)
{
    struct detail detail = sample->detail ? *sample->detail : (struct detail){0};

    if (detail.value_count > SAMPLE_CALLS) {
        graft->values.count = 0;
        for (size_t i = 0; i < SAMPLE_CALLS + graft->joined.count - 1; i++)
            vector_push(&graft->values, i < detail.value_count ? detail.values[i] : NO_OFFSET);
        detail = (struct detail){DETAIL_SAMPLE, graft->values.items, graft->values.count};
    }
    batcher_add_detailed(&graft->batcher, EVENT_SAMPLE, sample->event.id, sample->event.time,
                         sample->detail ? &detail : NULL);
}

static bool release_samples(struct graft *graft, struct held_samples *held, uint64_t calls_until,
                            struct error *error)
{
    struct timed_stack *stack = map_get_pointer(&graft->stacks_by_tid, held->tid);
    struct batcher *batcher = &graft->batcher;

    if (stack && !stack->has_ended)
        calls_until = MAX(calls_until, stack->last);
    batcher_begin(batcher, graft->output, held->track, 0);
    for (; event_queue_count(&held->queue); event_queue_drop(&held->queue)) {
        const struct queued_event *next = event_queue_at(&held->queue, 0);
        if (next->event.kind == EVENT_SAMPLE && next->event.time > calls_until &&
            is_truncated(graft->catalog, &held->sampled)) {
            if (stack)
                stack->needed_from = MIN(stack->needed_from, next->event.time);
            return batcher_finish(batcher, false, error);
        }

        held->time = next->event.time;
        if (next->event.kind == EVENT_PUSH) {
            vector_push(&held->sampled, next->event.id);
        } else if (next->event.kind == EVENT_POP) {
            held->sampled.count--;
        } else {
            join_stacks(graft, &held->sampled, stack, held->time);
            stack_set(&held->shown, graft->joined.items, graft->joined.count, held->time, batcher);
            pass_sample(graft, next);
        }
    }

    if (held->has_ended)
        stack_set(&held->shown, NULL, 0, held->time, batcher);
    return batcher_finish(batcher, held->has_ended, error);
}

static void free_held(struct graft *graft, struct held_samples *held)
{
    map_remove(&graft->held_by_track, held->track);
    event_queue_free(&held->queue);
    vector_free(&held->sampled);
    vector_free(&held->shown);
    free(held);
}

static void free_stack(struct graft *graft, struct timed_stack *stack)
{
    map_remove(&graft->stacks_by_tid, stack->tid);
    vector_free(&stack->ahead);
    vector_free(&stack->functions);
    free(stack);
}

/* Lets go of the calls that no sample can need any more. */
static void forget_calls(struct graft *graft, uint64_t samples_until)
{
    size_t kept = 0;

    vector_each(entry, &graft->stacks) {
        struct timed_stack *stack = *entry;

        follow_calls(stack, MIN(samples_until, stack->needed_from));
        stack->needed_from = UINT64_MAX;
        if (stack->next > stack->ahead.count / 2) {
            vector_drop_leading(&stack->ahead, stack->next);
            stack->next = 0;
        }

        if (stack->has_ended && !stack->ahead.count)
            free_stack(graft, stack);
        else
            graft->stacks.items[kept++] = stack;
    }
    graft->stacks.count = kept;
}

bool graft_advance(struct graft *graft, uint64_t calls_until, uint64_t samples_until,
                   struct error *error)
{
    bool ok = true;
    size_t kept = 0;

    vector_each(entry, &graft->held) {
        struct held_samples *held = *entry;

        if (event_queue_count(&held->queue))
            ok = ok && release_samples(graft, held, calls_until, error);
        if (held->has_ended && !event_queue_count(&held->queue))
            free_held(graft, held);
        else
            graft->held.items[kept++] = held;
    }
    graft->held.count = kept;
    forget_calls(graft, samples_until);
    return ok;
}

static void hold_samples(struct graft *graft, const struct batch *batch)
{
    struct held_samples *held = map_get_pointer(&graft->held_by_track, batch->track);

    if (!held) {
        held = memory_new(struct held_samples);
        held->track = batch->track;
        held->tid = catalog_thread_of(graft->catalog, batch->track)->tid;
        vector_push(&graft->held, held);
        map_put(&graft->held_by_track, batch->track, (uintptr_t)held);
    }
    event_queue_add_batch(&held->queue, batch);
    held->has_ended = batch->ends_track;
}

/* Of the tracks with one thread id, only the one that began last is followed. Null for the rest. */
static struct timed_stack *stack_of(struct graft *graft, const struct batch *batch)
{
    uint64_t tid = catalog_thread_of(graft->catalog, batch->track)->tid;
    struct timed_stack *stack = map_get_pointer(&graft->stacks_by_tid, tid);
    bool *has_begun = vector_reach(&graft->has_begun, batch->track);
    if (*has_begun || !batch->count)
        return stack && stack->track == batch->track ? stack : NULL;

    uint64_t first = batch->events[0].time;
    *has_begun = true;
    if (!stack) {
        stack = memory_new(struct timed_stack);
        *stack = (struct timed_stack){.tid = tid, .needed_from = UINT64_MAX};
        vector_push(&graft->stacks, stack);
        map_put(&graft->stacks_by_tid, tid, (uintptr_t)stack);
    }
    if (first < stack->first)
        return NULL;

    stack->track = batch->track;
    stack->first = first;
    vector_push(&stack->ahead, (struct event){.time = first, .kind = NEW_STACK});
    return stack;
}

static void note_calls(struct graft *graft, const struct batch *batch)
{
    struct timed_stack *stack = stack_of(graft, batch);

    /* Its id may be given to another track. */
    if (batch->ends_track)
        graft->has_begun.items[batch->track] = false;
    if (!stack)
        return;

    stack->has_ended = batch->ends_track;
    if (!batch->count)
        return;

    vector_reserve(&stack->ahead, batch->count);
    memcpy(stack->ahead.items + stack->ahead.count, batch->events,
           batch->count * sizeof(*batch->events));
    stack->ahead.count += batch->count;
    stack->last = vector_last(&stack->ahead)->time;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct graft *graft = CONTAINER_OF(sink, struct graft, sink);
    enum track_kind kind = catalog_type_of(graft->catalog, batch->track)->kind;

    if (kind == TRACK_SAMPLES) {
        hold_samples(graft, batch);
        return true;
    }
    if (kind == TRACK_CALLS)
        note_calls(graft, batch);
    return graft->output->take(graft->output, batch, error);
}

struct graft *graft_create(struct catalog *catalog)
{
    if (!catalog_find_type(catalog, TRACK_CALLS) || !catalog_find_type(catalog, TRACK_SAMPLES))
        return NULL;

    struct graft *graft = memory_new(struct graft);
    graft->sink.take = take_batch;
    graft->catalog = catalog;
    return graft;
}

struct sink *graft_sink(struct graft *graft, struct sink *output)
{
    graft->output = output;
    return &graft->sink;
}

void graft_free(struct graft *graft)
{
    if (!graft)
        return;

    vector_each(held, &graft->held)
        free_held(graft, *held);
    vector_each(stack, &graft->stacks)
        free_stack(graft, *stack);
    vector_free(&graft->held);
    vector_free(&graft->stacks);
    vector_free(&graft->has_begun);
    vector_free(&graft->joined);
    vector_free(&graft->values);
    map_free(&graft->held_by_track);
    map_free(&graft->stacks_by_tid);
    free(graft);
}
