#include "thread.h"

/* While there is no room, look for some again after this many events, not after each. */
#define RETRY_INTERVAL 256

/* A stack position for calls that are not events. */
#define HERE ((uintptr_t)__builtin_frame_address(0))

void sonde_thread_start(struct sonde_thread *thread, struct sonde_probe *probe)
{
    sonde_writer_reset(&thread->writer, probe);
    sonde_counters_reset(&thread->counters);
    thread->backlog.count = 0;
    thread->backlog.written = 0;
    thread->lost = 0;
    thread->lost_published = 0;
    if (thread->blindness != SONDE_SEEING)
        thread->blindness = SONDE_BLIND_PAUSED;
    handler_fence();
    thread->gate = probe->gate;
}

/* Should the thread die now, the recorder still learns that something is missing. */
SONDE_LOCAL void add_unreported(struct sonde_thread *thread, uintptr_t amount)
{
    flag_add((sonde_flag *)&thread->writer.probe->region->unreported, amount);
}

SONDE_LOCAL void publish_lost(struct sonde_thread *thread)
{
    add_unreported(thread, thread->lost - thread->lost_published);
    thread->lost_published = thread->lost;
}

SONDE_LOCAL void lose_event(struct sonde_thread *thread)
{
    thread->blindness = SONDE_BLIND_FULL;
    if (thread->lost++ % RETRY_INTERVAL == 0)
        publish_lost(thread);
}

SONDE_LOCAL bool report_lost(struct sonde_thread *thread, uint64_t time)
{
    uint64_t count = thread->lost;
    if (!sonde_writer_record(&thread->writer, SONDE_RECORD_LOST, time, &count, 1))
        return false;

    add_unreported(thread, 0 - thread->lost_published);
    thread->lost = 0;
    thread->lost_published = 0;
    return true;
}

SONDE_LOCAL bool catch_up(struct sonde_thread *thread, uint64_t time)
{
    if (thread->lost && !report_lost(thread, time))
        return false;
    if (!sonde_writer_record(&thread->writer, SONDE_RECORD_RESUMED, time, NULL, 0) ||
        !sonde_shadow_replay(&thread->shadow, &thread->writer, time))
        return false;

    thread->blindness = SONDE_SEEING;
    return true;
}

SONDE_LOCAL void notice_pause(struct sonde_thread *thread)
{
    struct sonde_writer *writer = &thread->writer;

    thread->blindness = SONDE_BLIND_PAUSED;
    if (writer->sequence && !writer->probe->closed)
        sonde_writer_record(writer, SONDE_RECORD_PAUSED, sonde_probe_now(writer->probe), NULL, 0);
}

SONDE_INLINE void write_event(struct sonde_thread *thread, unsigned kind, uint64_t code,
                              uintptr_t address, uintptr_t position, uint64_t time)
{
    struct sonde_writer *writer = &thread->writer;

    if (thread->blindness == SONDE_SEEING ||
        (thread->lost % RETRY_INTERVAL == 0 && catch_up(thread, time))) {
        if (!code)
            code = writer->probe->port->locate(address);
        if (sonde_writer_usual_event(writer, kind, code, position, time) ||
            sonde_writer_unusual_event(writer, kind, code, position, time))
            return;
    }

    lose_event(thread);
    sonde_shadow_track(&thread->shadow, writer->probe->port, kind, address, position);
}

/* Null if there is no room for that event. */
SONDE_LOCAL struct sonde_deferred *deferred_at(const struct sonde_backlog *backlog, size_t index)
{
    if (index < backlog->capacity)
        return &backlog->events[index];

    index -= backlog->capacity;
    return backlog->overflow && index < SONDE_BORROWED_EVENTS
               ? (struct sonde_deferred *)backlog->overflow + index
               : NULL;
}

/* Tries once, before the first event needs it, so that every event in the overflow is written. */
SONDE_LOCAL void extend_backlog(struct sonde_backlog *backlog, const struct sonde_port *port)
{
    if (backlog->count + 1 != backlog->capacity || backlog->overflow || !port->borrow)
        return;

    void *memory = port->borrow(SONDE_BORROWED_EVENTS * sizeof(struct sonde_deferred));
    if (backlog->count <= backlog->capacity)
        flag_swap(&backlog->overflow, 0, (uintptr_t)memory);
}

SONDE_LOCAL void defer(struct sonde_thread *thread, unsigned kind, uintptr_t address,
                       uintptr_t position)
{
    struct sonde_backlog *backlog = &thread->backlog;
    if (!sonde_probe_is_recording(thread->writer.probe))
        return;

    /* The interrupted call may not have closed the fast path yet, and order must hold. */
    thread->writer.cursor.limit = NULL;
    add_unreported(thread, 1);

    extend_backlog(backlog, thread->writer.probe->port);
    struct sonde_deferred *event = deferred_at(backlog, flag_add(&backlog->count, 1) - 1);
    if (event) {
        event->time = sonde_probe_now(thread->writer.probe);
        event->frame.kind = kind;
        event->frame.address = address;
        event->frame.position = position;
    }
}

SONDE_LOCAL __attribute__((noinline)) void write_backlog(struct sonde_thread *thread)
{
    struct sonde_backlog *backlog = &thread->backlog;
    size_t count;

    do {
        count = backlog->count;
        while (backlog->written < count) {
            const struct sonde_deferred *event = deferred_at(backlog, backlog->written++);
            if (event) {
                write_event(thread, event->frame.kind, 0, event->frame.address,
                            event->frame.position, event->time);
            } else {
                sonde_probe_note_trouble(thread->writer.probe, SONDE_TROUBLE_HANDLER);
                lose_event(thread);
            }
        }
    } while (!flag_swap(&backlog->count, count, 0));

    backlog->written = 0;
    add_unreported(thread, 0 - count);
}

/*
 * Returns false in a handler that interrupted the probe. A handler's frames lie below the call
 * that it interrupted, or on another stack; so a caller further up the same stack means that a
 * handler left by longjmp, and that call will never continue.
 */
SONDE_INLINE bool acquire(struct sonde_thread *thread, uintptr_t position)
{
    uintptr_t busy = thread->busy;
    if (busy && (position < busy || position > thread->handler_line))
        return false;

    thread->busy = position;
    thread->writer.cursor.limit = NULL;
    handler_fence();
    return true;
}

SONDE_INLINE void release(struct sonde_thread *thread, uintptr_t position)
{
    for (;;) {
        handler_fence();
        if (thread->has_fast_path && thread->blindness == SONDE_SEEING)
            thread->writer.cursor.limit = thread->writer.end;
        thread->busy = 0;

        if (!thread->backlog.count)
            return;
        acquire(thread, position);
        if (thread->backlog.count)
            write_backlog(thread);
    }
}

/* Reads the clock so that every handler that ran before that moment is already written. */
SONDE_INLINE uint64_t ordered_now(struct sonde_thread *thread)
{
    for (;;) {
        uint64_t time = sonde_probe_now(thread->writer.probe);
        if (!thread->backlog.count)
            return time;
        write_backlog(thread);
    }
}

/* So that the recorder can subtract their cost from the timed function that they ran under. */
SONDE_LOCAL void report_unseen(struct sonde_thread *thread, unsigned kind, uint64_t time)
{
    uint64_t fields[2];
    fields[0] = thread->counters.unseen;
    fields[1] = thread->writer.probe->counting.costs[(kind & SONDE_KIND_IS_LOOSE) != 0];

    thread->counters.unseen = 0;
    if (thread->blindness == SONDE_SEEING)
        sonde_writer_record(&thread->writer, SONDE_RECORD_COUNTED, time, fields,
                            SONDE_WORDS(fields));
}

void sonde_thread_event(struct sonde_thread *thread, unsigned kind, uint64_t code,
                        uintptr_t address, uintptr_t position)
{
    if (!acquire(thread, position)) {
        defer(thread, kind, address, position);
        return;
    }

    if (sonde_probe_is_recording(thread->writer.probe)) {
        uint64_t time = ordered_now(thread);
        if (thread->counters.unseen)
            report_unseen(thread, kind, time);
        write_event(thread, kind, code, address, position, time);
    } else {
        if (thread->blindness == SONDE_SEEING)
            notice_pause(thread);
        sonde_shadow_track(&thread->shadow, thread->writer.probe->port, kind, address, position);
    }
    release(thread, position);
}

bool sonde_thread_renew_counters(struct sonde_thread *thread, uintptr_t position)
{
    if (thread->writer.probe->closed)
        return false;

    if (acquire(thread, position)) {
        if (!sonde_counters_renew(&thread->counters, &thread->writer, ordered_now(thread)))
            lose_event(thread);
        release(thread, position);
    }
    return thread->counters.has_block;
}

void sonde_thread_record(struct sonde_thread *thread, enum sonde_record type,
                         const uint64_t *fields, size_t count)
{
    struct sonde_probe *probe = thread->writer.probe;
    if (probe->closed)
        return;

    /* The backlog holds events only. */
    if (!acquire(thread, HERE)) {
        add_unreported(thread, 1);
        return;
    }

    uint64_t time = ordered_now(thread);
    if (thread->blindness != SONDE_SEEING && sonde_probe_is_recording(probe))
        catch_up(thread, time);
    if (!sonde_writer_record(&thread->writer, type, time, fields, count))
        lose_event(thread);
    release(thread, HERE);
}

void sonde_thread_catch_up(struct sonde_thread *thread)
{
    if (!acquire(thread, HERE))
        return;

    uint64_t time = ordered_now(thread);
    if (thread->lost && !thread->writer.probe->closed && !catch_up(thread, time))
        publish_lost(thread);
    release(thread, HERE);
}

void sonde_thread_settle(struct sonde_thread *thread)
{
    thread->busy = 0;
    sonde_thread_catch_up(thread);
}

void sonde_thread_reclaim(struct sonde_thread *thread, uintptr_t position)
{
    if (acquire(thread, position))
        release(thread, position);
}

void sonde_thread_flush(struct sonde_thread *thread)
{
    sonde_thread_reclaim(thread, HERE);
}

void sonde_thread_yield_block(struct sonde_thread *thread)
{
    if (!acquire(thread, HERE))
        return;

    sonde_writer_release(&thread->writer);
    release(thread, HERE);
}

void sonde_thread_finish(struct sonde_thread *thread)
{
    struct sonde_writer *writer = &thread->writer;

    sonde_thread_settle(thread);
    acquire(thread, HERE);
    if (writer->sequence && !writer->probe->closed)
        sonde_writer_record(writer, SONDE_RECORD_END, ordered_now(thread), writer->identity.name,
                            SONDE_NAME_WORDS);
    sonde_writer_release(writer);
    sonde_counters_retire(&thread->counters, writer->probe);
}
