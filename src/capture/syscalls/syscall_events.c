#include "capture/syscalls/syscall_events.h"

#include "model/stack_setter.h"

struct traced_thread {
    struct task_ids ids;
    char name[TASK_NAME_SIZE];
    uint64_t latest_start; /* of a call, on the tracer's clock */

    uint32_t track;  /* or NO_TRACK, until it has an event */
    uint64_t time;   /* of the last */
    bool is_in_call; /* an enter has been passed on, and not yet its end */
    id_list callers;

    struct detail *arguments; /* or null */
    uint64_t arguments_start; /* of their call */
};

/* Such tracks last exactly as long as their hosts' do: see nest.h. */
static bool has_host(const struct syscall_events *events)
{
    return events->names->type->capabilities & HAS_HOST;
}

static void end_batch(struct syscall_events *events, bool ends_track)
{
    if (events->batched && !events->has_failed)
        events->has_failed = !batcher_finish(events->names->output, ends_track, events->error);
    events->batched = NULL;
}

static void switch_to(struct syscall_events *events, struct traced_thread *thread)
{
    if (events->batched == thread)
        return;

    end_batch(events, false);
    if (thread->track == NO_TRACK)
        thread->track = syscall_catalog_add_track(
            events->names, thread->ids.pid,
            has_host(events) ? thread->ids.own_tid : thread->ids.tid, thread->name);
    batcher_begin(events->names->output, events->sink, thread->track, 0);
    events->batched = thread;
}

/* The time is the tracer's. */
static void emit(struct syscall_events *events, struct traced_thread *thread, struct event event,
                 const struct detail *detail)
{
    switch_to(events, thread);
    if (event.time > events->origin)
        thread->time = MAX(thread->time, event.time - events->origin);
    batcher_add_detailed(events->names->output, event.kind, event.id, thread->time, detail);
}

/* The record of its end was lost. */
static void abandon_call(struct syscall_events *events, struct traced_thread *thread)
{
    if (thread->is_in_call)
        emit(events, thread, (struct event){.kind = EVENT_POP}, NULL);
    thread->is_in_call = false;
}

/* The time between two calls is not their callers'. */
static void set_callers(struct syscall_events *events, struct traced_thread *thread, uint64_t start)
{
    syscall_stacks_take(events->stacks, thread->ids.tid, thread->latest_start, start,
                        &events->stack);
    emit(events, thread, (struct event){start, SKIP_BOOKKEEPING, EVENT_SKIP}, NULL);
    stack_set(&thread->callers, events->stack.items, events->stack.count, thread->time,
              events->names->output);
}

static void put_call(struct syscall_events *events, struct traced_thread *thread,
                     const struct record *call)
{
    uint64_t values[RESULT_VALUES] = {
        [RESULT_OUTCOME] = call->outcome,
        [RESULT_ERROR] = call->error,
        [RESULT_RETURNED] = call->returned,
    };

    if (call->start != thread->latest_start || !thread->is_in_call) {
        uint32_t function = syscall_catalog_function(events->names, call->call);

        abandon_call(events, thread);
        if (call->follows_gap)
            emit(events, thread, (struct event){call->start, SKIP_GAP, EVENT_SKIP}, NULL);
        if (events->stacks)
            set_callers(events, thread, call->start);
        emit(events, thread, (struct event){call->start, function, EVENT_ENTER},
             thread->arguments_start == call->start ? thread->arguments : NULL);
    }
    thread->latest_start = call->start;
    thread->is_in_call = call->type == RECORD_UNDER_WAY;

    if (thread->is_in_call)
        emit(events, thread, (struct event){call->end, .kind = EVENT_TICK}, NULL);
    else
        emit(events, thread,
             (struct event){call->end,
                            .kind = call->outcome == OUTCOME_RETURNED ? EVENT_LEAVE : EVENT_POP},
             &(struct detail){DETAIL_RESULT, values, RESULT_VALUES});
}

static void end_thread(struct syscall_events *events, struct traced_thread *thread, uint64_t time)
{
    if (has_host(events)) {
        abandon_call(events, thread);
        emit(events, thread, (struct event){time, .kind = EVENT_TICK}, NULL);
    }
    if (thread->track != NO_TRACK) {
        switch_to(events, thread);
        if (thread->callers.count)
            abandon_call(events, thread);
        stack_set(&thread->callers, NULL, 0, thread->time, events->names->output);
        end_batch(events, true);
    }
    if (events->stacks)
        syscall_stacks_forget(events->stacks, thread->ids.tid);
    vector_free(&thread->callers);
    free(thread->arguments);
    map_remove(&events->threads, thread->ids.tid);
    free(thread);
}

/* Once it has been received, a RECORD_ARGUMENTS owns its detail, in place of a result. */
static struct detail *arguments_in(const struct record *record)
{
    return record->type == RECORD_ARGUMENTS ? (struct detail *)(uintptr_t)record->returned : NULL;
}

static void take_record(struct syscall_events *events, const struct record *record)
{
    struct traced_thread *thread = map_get_pointer(&events->threads, record->ids.tid);

    /* It may have been announced before, or have ended while it was being looked at. */
    if (record->type == RECORD_UNDER_WAY && (!thread || record->start <= thread->latest_start))
        return;

    if (!thread) {
        bool is_call = record->type == RECORD_CALL;

        thread = memory_new(struct traced_thread);
        *thread = (struct traced_thread){.ids = record->ids, .track = NO_TRACK};
        map_put(&events->threads, record->ids.tid, (uintptr_t)thread);
        if (has_host(events))
            emit(events, thread,
                 (struct event){is_call ? record->start : record->end, .kind = EVENT_TICK}, NULL);
    }

    if (record->type == RECORD_CALL || record->type == RECORD_UNDER_WAY) {
        put_call(events, thread, record);
    } else if (record->type == RECORD_ARGUMENTS) {
        free(thread->arguments);
        thread->arguments = arguments_in(record);
        thread->arguments_start = record->start;
    } else if (record->type == RECORD_NAME) {
        memcpy(thread->name, record->name, sizeof(thread->name));
        if (thread->track != NO_TRACK)
            catalog_name_thread(events->names->catalog, thread->track, thread->name);
    } else if (record->type != RECORD_EXEC || has_host(events) ||
               record->ids.tid != record->ids.pid) {
        end_thread(events, thread, record->end);
    }
}

static void receive_record(void *context, const struct record *original)
{
    struct syscall_events *events = context;
    struct record record = *original;

    if (record.type == RECORD_ARGUMENTS)
        record.returned = (uintptr_t)syscall_arguments_decode(events->arguments, original);
    if (events->stacks)
        vector_push(&events->held, record);
    else
        take_record(events, &record);
}

static void take_held(struct syscall_events *events)
{
    size_t taken = 0;

    for (; taken < events->held.count; taken++) {
        const struct record *record = &events->held.items[taken];
        bool is_call = record->type == RECORD_CALL || record->type == RECORD_UNDER_WAY;
        if (is_call && record->start > events->stacks->known_until)
            break;
        take_record(events, record);
    }
    vector_drop_leading(&events->held, taken);
}

enum step syscall_events_step(struct syscall_events *events, struct sink *sink, struct error *error)
{
    events->sink = sink;
    events->error = error;

    bool has_more = bpf_tracer_take_records(events->names->tracer, receive_record, events);
    take_held(events);
    end_batch(events, false);
    return events->has_failed ? STEP_FAILED : has_more ? STEP_BUSY : STEP_IDLE;
}

void syscall_events_free(struct syscall_events *events)
{
    map_each(slot, &events->threads) {
        struct traced_thread *thread = (struct traced_thread *)(uintptr_t)slot->value;

        vector_free(&thread->callers);
        free(thread->arguments);
    }
    vector_each(record, &events->held)
        free(arguments_in(record));
    map_free_with_values(&events->threads);
    vector_free(&events->held);
    vector_free(&events->stack);
}
