#include "input/filters/filter.h"
#include "input/filters/groups.h"
#include "model/stage.h"
#include "model/wait.h"
#include "symbols/names.h"

#define NO_STAND_IN UINT32_MAX
#define NO_GROUP UINT32_MAX

enum function_trait {
    TRAIT_KNOWN = 1,
    TRAIT_FOCUS = 2,
    TRAIT_HIDDEN = 4,
    TRAIT_FOREIGN = 8, /* of a module that was not asked for */
    TRAIT_GROUPED = 16,
};

enum frame_trait {
    FRAME_SHOWN = 1,
    FRAME_STARTS_FOCUS = 2,
    FRAME_STANDS_IN = 4, /* it is hidden, but has no caller to take its time */
    FRAME_GROUPED = 8,   /* it is shown as its group */
};

struct thread_frames {
    VECTOR(uint8_t) stack;
    id_list shown; /* for each frame that is: its group's function, or NO_GROUP */
    bool in_focus;
    uint32_t unseen_probes;
    uint64_t time;
};

struct frame_filter {
    struct stage stage;
    const struct filter *filter;
    VECTOR(struct thread_frames) threads;
    VECTOR(uint8_t) traits; /* by function */
    id_list groups;         /* by function that is grouped: the one that stands for it */
    uint32_t stand_in;
    uint64_t depth; /* 0 for any */
};

static unsigned traits_of(struct frame_filter *frames, uint32_t function)
{
    uint8_t *traits = vector_reach(&frames->traits, function);
    if (*traits)
        return *traits;

    const struct filter *filter = frames->filter;
    struct catalog *catalog = frames->stage.stream.catalog;
    struct spare_name spare;
    const char *name = catalog_function_name(catalog, function, &spare);
    uint32_t module = catalog->functions.items[function].module;
    const char *path = module == NO_MODULE ? NULL : catalog->modules.items[module].path;
    AUTO_FREE char *group = groups_name_of(filter, catalog, function);

    *traits = TRAIT_KNOWN;
    if (!filter->focus.count || name_matches_any(&filter->focus, name) ||
        (group && name_matches_any(&filter->focus, group)))
        *traits |= TRAIT_FOCUS;
    if (name_matches_any(&filter->hide, name) || (group && name_matches_any(&filter->hide, group)))
        *traits |= TRAIT_HIDDEN;
    if (filter->modules.count && !path_matches_any(&filter->modules, path))
        *traits |= TRAIT_FOREIGN;
    if (filter->keeps && catalog_is_syscall(catalog, function) != (filter->keeps == KEEP_SYSCALLS))
        *traits |= TRAIT_FOREIGN;

    if (group && !(*traits & (TRAIT_HIDDEN | TRAIT_FOREIGN))) {
        uint32_t id = groups_reach_function(catalog, group, function);

        function_add_call_flags(&catalog->functions.items[id], &catalog->functions.items[function]);
        *vector_reach(&frames->groups, function) = id;
        *traits |= TRAIT_GROUPED;
    }
    return *traits;
}

static uint32_t stand_in_of(struct frame_filter *frames)
{
    if (frames->stand_in == NO_STAND_IN)
        frames->stand_in =
            catalog_add_function(frames->stage.stream.catalog,
                                 &(struct function){.name = "[hidden]", .module = NO_MODULE});
    return frames->stand_in;
}

/* Gives the time and the probes of the events that were left out to the frame that is shown. */
static void settle(struct thread_frames *thread, struct batcher *output)
{
    batcher_add(output, EVENT_TICK, thread->unseen_probes, thread->time);
    thread->unseen_probes = 0;
}

static void pass(struct thread_frames *thread, const struct batch *batch, const struct event *event,
                 struct batcher *output)
{
    if (thread->unseen_probes || event->kind == EVENT_SKIP)
        settle(thread, output);
    batcher_forward(output, batch, event);
}

static void leave_out(struct thread_frames *thread, const struct event *event,
                      struct batcher *output)
{
    if (event_probes(event) > UINT32_MAX - thread->unseen_probes)
        settle(thread, output);
    if (thread->shown.count)
        thread->unseen_probes += event_probes(event);
}

/* Where calls are counted, each member's stays a call, and one inside another is a recursion. */
static bool joins_caller(const struct frame_filter *frames, const struct thread_frames *thread,
                         const struct batch *batch, uint32_t group)
{
    return group != NO_GROUP && thread->shown.count && *vector_last(&thread->shown) == group &&
           !(catalog_type_of(frames->stage.stream.catalog, batch->track)->capabilities &
             HAS_CALL_COUNTS);
}

static void push(struct frame_filter *frames, struct thread_frames *thread,
                 const struct batch *batch, const struct event *event)
{
    struct batcher *output = &frames->stage.batcher;
    unsigned traits = traits_of(frames, event->id);
    uint8_t frame = !thread->in_focus && traits & TRAIT_FOCUS ? FRAME_STARTS_FOCUS : 0;
    thread->in_focus = thread->in_focus || frame;

    uint64_t depth = frames->depth;
    bool may_show =
        thread->in_focus && !(traits & TRAIT_FOREIGN) && (!depth || thread->shown.count < depth);
    uint32_t group = traits & TRAIT_GROUPED ? *vector_reach(&frames->groups, event->id) : NO_GROUP;
    may_show = may_show && !joins_caller(frames, thread, batch, group);

    if (may_show && group != NO_GROUP) {
        struct event renamed = *event;

        renamed.id = group;
        frame |= FRAME_SHOWN | FRAME_GROUPED;
        pass(thread, batch, &renamed, output);
    } else if (may_show && !(traits & TRAIT_HIDDEN)) {
        frame |= FRAME_SHOWN;
        pass(thread, batch, event, output);
    } else if (may_show && !thread->shown.count) {
        frame |= FRAME_SHOWN | FRAME_STANDS_IN;
        batcher_add(output, event->kind, stand_in_of(frames), event->time);
    } else {
        leave_out(thread, event, output);
    }
    if (frame & FRAME_SHOWN)
        vector_push(&thread->shown, group);
    vector_push(&thread->stack, frame);
}

static void pop(struct thread_frames *thread, const struct batch *batch, const struct event *event,
                struct batcher *output)
{
    uint8_t frame = thread->stack.items[--thread->stack.count];

    if (frame & FRAME_SHOWN)
        pass(thread, batch, event, output);
    else
        leave_out(thread, event, output);
    thread->shown.count -= frame & FRAME_SHOWN;
    thread->in_focus = thread->in_focus && !(frame & FRAME_STARTS_FOCUS);
}

static void take_other(const struct frame_filter *frames, struct thread_frames *thread,
                       const struct batch *batch, const struct event *event, struct batcher *output)
{
    unsigned top = thread->stack.count ? *vector_last(&thread->stack) : 0;
    bool is_own = (top & (FRAME_SHOWN | FRAME_STANDS_IN | FRAME_GROUPED)) == FRAME_SHOWN;
    if (!thread->shown.count && (event->kind != EVENT_MARK || frames->filter->focus.count))
        return;

    if (event->kind == EVENT_SUMMARY && !(top & FRAME_SHOWN))
        filter_fold_summary(output, batch, event);
    else if (event->kind == EVENT_BLOCK && !is_own)
        leave_out(thread, event, output);
    else if (event->kind == EVENT_SAMPLE && !is_own)
        batcher_add_detailed(output, EVENT_SAMPLE, NO_OFFSET, event->time,
                             event_detail(batch, event));
    else
        pass(thread, batch, event, output);
}

/* A waker's stack is named as any other is, but --focus and --depth are about the waiter's. */
static void pass_wait(struct frame_filter *frames, const struct event *event,
                      const struct detail *wait)
{
    struct wait_copy copy;
    size_t count = WAIT_WAKER_STACK;

    wait_copy(&copy, wait);
    for (size_t i = WAIT_WAKER_STACK; i < wait->value_count; i++) {
        uint32_t function = (uint32_t)wait->values[i];
        unsigned traits = traits_of(frames, function);
        if (traits & (TRAIT_HIDDEN | TRAIT_FOREIGN))
            continue;

        if (traits & TRAIT_GROUPED)
            function = *vector_reach(&frames->groups, function);
        if (!(traits & TRAIT_GROUPED) || count == WAIT_WAKER_STACK ||
            copy.values[count - 1] != function)
            copy.values[count++] = function;
    }
    copy.detail.value_count = count;
    batcher_add_detailed(&frames->stage.batcher, EVENT_STATE, event->id, event->time, &copy.detail);
}

/* On a track of states every moment stays accounted for, if only as one that is left out. */
static void take_state(struct frame_filter *frames, const struct thread_frames *thread,
                       const struct batch *batch, const struct event *event)
{
    bool is_shown = event->id == STATE_RUNNING || !thread->stack.count
                        ? !frames->filter->focus.count
                        : thread->shown.count > 0;

    if (event->kind == EVENT_STATE && !is_shown)
        batcher_add(&frames->stage.batcher, EVENT_SKIP, SKIP_BOOKKEEPING, event->time);
    else if (event->kind == EVENT_STATE && wait_of(batch, event))
        pass_wait(frames, event, wait_of(batch, event));
    else
        batcher_forward(&frames->stage.batcher, batch, event);
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct frame_filter *frames = CONTAINER_OF(stage, struct frame_filter, stage);
    struct thread_frames *thread = vector_reach(&frames->threads, batch->track);
    bool is_of_states = catalog_type_of(stage->stream.catalog, batch->track)->kind == TRACK_STATES;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event_pushes(event->kind))
            push(frames, thread, batch, event);
        else if (event_pops(event->kind))
            pop(thread, batch, event, &stage->batcher);
        else if (is_of_states && event->kind != EVENT_SUMMARY)
            take_state(frames, thread, batch, event);
        else
            take_other(frames, thread, batch, event, &stage->batcher);
        thread->time = event->time;
    }

    if (batch->ends_track) {
        if (thread->shown.count)
            settle(thread, &stage->batcher);
        vector_free(&thread->stack);
        vector_free(&thread->shown);
    }
}

static void free_frames(struct stage *stage)
{
    struct frame_filter *frames = CONTAINER_OF(stage, struct frame_filter, stage);

    vector_each(thread, &frames->threads) {
        vector_free(&thread->stack);
        vector_free(&thread->shown);
    }
    vector_free(&frames->groups);
    vector_free(&frames->threads);
    vector_free(&frames->traits);
    free(frames);
}

struct stream *filter_frames(const struct filter *filter, struct stream *inner)
{
    struct frame_filter *frames = memory_new(struct frame_filter);

    frames->filter = filter;
    frames->stand_in = NO_STAND_IN;
    frames->depth = inner->choice.adaptive.depth ? 0 : filter->depth;
    frames->stage.rewrite = rewrite;
    frames->stage.free = free_frames;
    return stage_wrap(&frames->stage, inner);
}
