#include "capture/calls/drain.h"

#include "base/units.h"
#include "capture/calls/losses.h"
#include "capture/calls/notices.h"
#include "capture/calls/outer_ids.h"
#include "capture/calls/thread_queue.h"
#include "os/files.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* How often to ask which threads have died without saying so, and thus how well we date it. */
#define CHECK_INTERVAL (20 * MILLISECOND)

/* Each thread makes a look and a check take longer. Spaced out by these, they cost a few percent.
 */
#define CHECK_TIME_PER_THREAD (50 * MICROSECOND)
#define REST_PER_THREAD (3 * MICROSECOND)

/* A busy thread fills a block in about 100 µs, and the default buffer in 15 ms. */
#define SHORTEST_REST (500 * MICROSECOND)

/* A look that finds work in fewer of the queues than one in this many was not worth its time. */
#define WORTHWHILE_SHARE 16

/* A thread that we cannot ask the kernel about is gone this long after it began to exit. */
#define LONGEST_EXIT SECOND

/* How well counted calls are dated. Reading thousands of threads' counters is spaced out too. */
#define READING_INTERVAL (50 * MILLISECOND)

struct slot_counts {
    size_t open;    /* or about to be: a page fault can hold its claimant up for long */
    size_t movable; /* free, or soon to be */
};

struct drain_round {
    struct drain *drain;
    struct sink *sink;
    enum drain_depth depth;
    uint64_t start;
    VECTOR(struct thread_queue *) queues;
    bool failed;
    struct error *error;
};

void drain_start(struct drain *drain, struct region *region, enum sonde_when_full when_full,
                 size_t worker_count)
{
    drain->region = region;
    drain->when_full = when_full;
    drain->buffer_blocks = region->open_blocks;
    drain->workers = workers_create(worker_count);
    vector_reach(&drain->batchers, worker_count - 1);
    vector_reach(&drain->is_queued, region->geometry.blocks.count - 1);
    unpack_context_start(&drain->context);
    losses_explain(drain);
}

static uint64_t now_of(const struct drain *drain)
{
    return host_clock_now(drain->observer.clock);
}

static void enqueue_block(struct drain *drain, size_t index)
{
    const struct sonde_block *block =
        region_slot(drain->region, &drain->region->geometry.blocks, index);
    uint64_t key = region_load(&block->thread);

    struct thread_queue *queue = map_get_pointer(&drain->queues_by_key, key);
    if (!queue) {
        queue = memory_new(struct thread_queue);
        queue->key = key;
        queue->process_key = region_load(&block->process);
        queue->unpacker.context = &drain->context;
        vector_push(&drain->queues, queue);
        map_put(&drain->queues_by_key, key, (uintptr_t)queue);
    }
    thread_queue_enqueue(queue, index, region_load(&block->sequence));
    queue->last_block = drain->context.now;
    drain->is_queued.items[index] = true;
}

static struct slot_counts scan_blocks(struct drain *drain)
{
    const struct region *region = drain->region;
    struct slot_counts counts = {0};

    for (size_t index = 0; index < region->open_blocks; index++) {
        uint64_t state = region_load(region_state(region, &region->geometry.blocks, index));
        if (!drain->is_queued.items[index] &&
            (state == SONDE_SLOT_OPEN || state == SONDE_SLOT_FULL))
            enqueue_block(drain, index);

        counts.open += state == SONDE_SLOT_CLAIMED || state == SONDE_SLOT_OPEN;
        counts.movable += state == SONDE_SLOT_FREE || state == SONDE_SLOT_FULL;
    }
    return counts;
}

/* Probes wait for a free slot, so one that a stray write has spoilt must become free again. */
static void repair_blocks(struct drain *drain)
{
    struct region *region = drain->region;
    const struct sonde_pool_geometry *pool = &region->geometry.blocks;
    bool was_spoilt = false;

    for (size_t index = 0; index < region->open_blocks; index++) {
        uint64_t state = region_load(region_state(region, pool, index));
        if (state != SONDE_SLOT_ABSENT && state <= SONDE_SLOT_FULL)
            continue;

        was_spoilt = true;
        if (drain->is_queued.items[index])
            region_store(region_state(region, pool, index), SONDE_SLOT_OPEN);
        else
            region_free_slot(region, pool, index, (size_t)1 << pool->slot_shift);
    }
    if (was_spoilt)
        unpack_note_damage(&drain->context);
}

/* Each thread holds a block. If they come to hold them all, waiting could last for ever. */
static void balance_blocks(struct drain *drain, struct slot_counts counts)
{
    struct region *region = drain->region;
    size_t before = region->open_blocks;

    if (counts.open + drain->buffer_blocks / 2 > before)
        region_grow(region, counts.open + MAX(drain->buffer_blocks, counts.open / 4));

    drain->is_starved = !counts.movable && region->open_blocks == before;
    drain->was_starved = drain->was_starved || drain->is_starved;
    losses_explain(drain);

    uint64_t when_full = drain->is_starved ? SONDE_WHEN_FULL_DROP : drain->when_full;
    if (region_load(&region->header->when_full) != when_full)
        region_store(&region->header->when_full, when_full);
}

void drain_read_counters(struct drain *drain, enum reading_cause cause)
{
    if (!drain->context.counted)
        return;

    scan_blocks(drain);
    vector_each(queue, &drain->queues)
        thread_queue_read_counters(*queue, drain->region, drain->observer.clock, cause);
    drain->next_reading =
        now_of(drain) + MAX(READING_INTERVAL, CHECK_TIME_PER_THREAD * drain->queues.count);
}

/* Those of a thread that has ended are always due, so that its block is soon free. */
static void read_due_counters(const struct drain_round *round)
{
    struct drain *drain = round->drain;

    if (round->depth != DRAIN_FULL_BLOCKS || round->start >= drain->next_reading) {
        drain_read_counters(drain, READING_ROUTINE);
    } else {
        scan_blocks(drain);
        vector_each(queue, &drain->queues) {
            if (thread_queue_has_final_counters(*queue, drain->region))
                thread_queue_read_counters(*queue, drain->region, drain->observer.clock,
                                           READING_ROUTINE);
        }
    }
    vector_each(queue, &drain->queues)
        (*queue)->are_counters_final |= (*queue)->counters && round->depth >= DRAIN_LAST;
}

/*
 * Measures the new queues, whose first words say who they are. Returns whether any is a child of
 * fork, and marks its parent; or sets `everything` if that may be anybody.
 */
static bool find_parents(struct drain *drain, bool *everything)
{
    bool has_fork = false;

    vector_each(entry, &drain->queues) {
        struct thread_queue *queue = *entry;
        if (queue->unpacker.has_started)
            continue;

        queue->has_work = thread_queue_measure(queue, drain->region, true);
        uint64_t token = thread_queue_fork_token(queue, drain->region);
        uint64_t parent_key = token >> SONDE_FORK_PARENT_SHIFT;
        struct thread_queue *parent = map_get_pointer(&drain->queues_by_key, parent_key);
        if (parent)
            parent->has_forked = true;
        has_fork = has_fork || token;
        *everything = *everything || (token && !parent_key);
    }
    return has_fork;
}

static void choose_queues(struct drain_round *round, bool everything)
{
    struct drain *drain = round->drain;

    vector_each(entry, &drain->queues) {
        struct thread_queue *queue = *entry;

        /* A new one has been measured, and measuring it again could outrun its parent. */
        if (queue->unpacker.has_started)
            queue->has_work =
                thread_queue_measure(queue, drain->region, everything || queue->has_forked);
        if (queue->has_work || round->depth >= DRAIN_TO_NOW)
            vector_push(&round->queues, queue);
        queue->has_forked = false;
    }
}

/* A process's notice is posted before its first block opens. */
static void find_processes(struct drain_round *round)
{
    struct unpack_context *context = &round->drain->context;

    vector_each(entry, &round->drain->queues) {
        struct thread_queue *queue = *entry;
        if (queue->unpacker.process || queue->is_dead)
            continue;

        queue->unpacker.process = processes_find(&context->processes, queue->process_key);
        if (queue->unpacker.process) {
            queue->unpacker.process->thread_count++;
        } else {
            unpack_note_damage(context);
            queue->is_dead = true;
        }
    }
}

/* Gives the time after a thread's last event to the function that it was in. */
static void close_queue(const struct drain_round *round, struct thread_queue *queue, bool was_dead,
                        bool holds_block, struct batcher *output)
{
    struct unpacker *unpacker = &queue->unpacker;
    const struct process *process = unpacker->process;
    bool is_last = round->depth >= DRAIN_LAST;

    uint64_t until = 0;
    if (process->exit_time)
        until = process->exit_time;
    else if (process->shares_clock && was_dead)
        until = process->is_dead ? process->last_seen : queue->last_seen;
    else if (process->shares_clock)
        until = round->start;

    /* With no block, it was waiting or dropping events, and we do not know where it was. */
    if (holds_block)
        unpack_run_until(unpacker, until, output);
    if (was_dead || is_last) {
        bool has_died = was_dead || process->exit_time || round->depth == DRAIN_LAST_DEAD;
        unpack_end(unpacker, has_died && holds_block ? EVENT_UNWIND : EVENT_POP, output);
    }
}

static void serve_queue(void *context, size_t job, size_t worker)
{
    struct drain_round *round = context;
    struct drain *drain = round->drain;
    struct thread_queue *queue = round->queues.items[job];
    struct unpacker *unpacker = &queue->unpacker;
    struct batcher **output = &drain->batchers.items[worker];
    if (!*output)
        *output = memory_resize(NULL, 1, sizeof(**output));

    bool holds_block =
        queue->blocks.count &&
        region_load(region_state(drain->region, &drain->region->geometry.blocks,
                                 vector_last(&queue->blocks)->index)) == SONDE_SLOT_OPEN;

    struct descendants *descendants = drain->observer.descendants;
    struct preemption_marker marker;
    struct sink *sink = preemption_marker_start(
        &marker, descendants ? &descendants->preemptions : NULL, unpacker, round->sink);

    bool was_over = unpacker->has_ended;
    batcher_begin(*output, sink, unpacker->id, 0);
    thread_queue_unpack(queue, drain->region, drain->is_queued.items, *output);
    if (unpacker->has_started && !unpacker->has_ended &&
        (queue->is_dead || round->depth >= DRAIN_TO_NOW))
        close_queue(round, queue, queue->is_dead, holds_block, *output);

    struct error error;
    bool ok =
        !unpacker->has_started || was_over || batcher_finish(*output, unpacker->has_ended, &error);
    ok = ok &&
         thread_queue_deliver_counts(queue, drain->region, drain->is_queued.items, *output, &error);
    if (!ok && !__atomic_exchange_n(&round->failed, true, __ATOMIC_RELAXED))
        *round->error = error;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE((*(struct thread_queue *const *)left)->key,
                   (*(struct thread_queue *const *)right)->key);
}

static bool thread_is_gone(struct thread_queue *queue, struct outer_ids *ids, uint64_t now)
{
    const struct process *process = queue->unpacker.process;
    uint64_t tid = queue->unpacker.tid;
    if (!process || process->is_dead)
        return process != NULL;

    if (queue->outer_tid)
        return tgkill(process->outer_pid, queue->outer_tid, 0) != 0 && errno == ESRCH;
    if (process->outer_pid && tid && tid <= INT32_MAX) {
        queue->outer_tid = outer_ids_find(ids, process, tid);
        return !queue->outer_tid;
    }
    return queue->unpacker.is_exiting && !queue->blocks.count &&
           now > queue->last_block + LONGEST_EXIT;
}

static void check_processes(struct processes *processes, uint64_t now)
{
    vector_each(entry, &processes->all) {
        struct process *process = *entry;
        if (process->is_dead)
            continue;

        process->is_dead = process->outer_pid && kill(process->outer_pid, 0) != 0 && errno == ESRCH;
        *(process->is_dead ? &process->found_dead : &process->last_seen) = now;
    }
}

/* What is found dead here is ended after the next scan, which is sure to see all that it wrote. */
static void check_lives(struct drain *drain)
{
    uint64_t now = now_of(drain);
    struct outer_ids ids = {0};

    check_processes(&drain->context.processes, now);
    vector_each(entry, &drain->queues) {
        struct thread_queue *queue = *entry;
        queue->is_dead = queue->is_dead || thread_is_gone(queue, &ids, now);
        if (!queue->is_dead)
            queue->last_seen = now;
    }
    outer_ids_free(&ids);
    drain->next_check = now + MAX(CHECK_INTERVAL, CHECK_TIME_PER_THREAD * drain->queues.count);
    repair_blocks(drain);
    notices_repair(drain->region, &drain->context, &drain->notices_seen_moving, now);
}

/* The id by which the kernel knows its thread; or 0. */
static uint64_t outer_id_of(const struct thread_queue *queue)
{
    const struct unpacker *unpacker = &queue->unpacker;

    return unpacker->has_started && unpacker->process->is_ours ? unpacker->tid
                                                               : (uint64_t)queue->outer_tid;
}

static void take_reported_name(const struct drain *drain, const struct thread_queue *queue)
{
    const char *name = descendants_thread_name(drain->observer.descendants, outer_id_of(queue));

    if (name && outer_id_of(queue))
        catalog_name_thread(drain->context.processes.catalog, queue->unpacker.id, name);
}

static void retire_queues(struct drain *drain)
{
    struct descendants *descendants = drain->observer.descendants;
    size_t kept = 0;
    size_t retired = 0;

    vector_each(entry, &drain->queues) {
        struct thread_queue *queue = *entry;
        if (!queue->blocks.count && !queue->counters &&
            (queue->is_dead || queue->unpacker.has_ended)) {
            if (descendants && !retired++)
                descendants_update(descendants, true);
            if (descendants)
                take_reported_name(drain, queue);
            map_remove(&drain->queues_by_key, queue->key);
            thread_queue_free(queue);
        } else {
            drain->queues.items[kept++] = queue;
        }
    }
    drain->queues.count = kept;
}

enum step drain_step(struct drain *drain, struct sink *sink, enum drain_depth depth,
                     struct error *error)
{
    struct drain_round round = {drain, sink, depth, now_of(drain), {0}, false, error};
    bool everything = depth != DRAIN_FULL_BLOCKS;

    if (drain->context.counted)
        read_due_counters(&round);

    /* The second scan finds any block that the first passed just before it opened. */
    struct slot_counts counts = scan_blocks(drain);
    bool has_fork = find_parents(drain, &everything);
    if (has_fork || everything) {
        scan_blocks(drain);
        has_fork = find_parents(drain, &everything);
    }
    choose_queues(&round, everything);

    /* Only now: a notice that was posted before an event we have measured must be seen first. */
    size_t notices = notices_collect(drain->region, &drain->context, &drain->snapshot_requests);
    if (round.queues.count && drain->observer.descendants)
        descendants_update(drain->observer.descendants, true); /* and so must a switch */
    find_processes(&round);
    balance_blocks(drain, counts);
    drain->context.now = now_of(drain);

    if (has_fork || !sink->is_concurrent) {
        vector_sort(&round.queues, compare_keys);
        for (size_t i = 0; i < round.queues.count; i++)
            serve_queue(&round, i, 0);
    } else {
        workers_run(drain->workers, round.queues.count, serve_queue, &round);
    }

    bool was_busy = drain_rest(drain) > SHORTEST_REST
                        ? round.queues.count * WORTHWHILE_SHARE > drain->queues.count
                        : round.queues.count || notices;
    vector_free(&round.queues);
    retire_queues(drain);
    processes_prune(&drain->context.processes, round.start);
    if (drain->context.now >= drain->next_check || drain->is_starved)
        check_lives(drain);

    if (round.failed)
        return STEP_FAILED;
    return drain->snapshot_requests.count ? STEP_SNAPSHOT : was_busy ? STEP_BUSY : STEP_IDLE;
}

uint64_t drain_rest(const struct drain *drain)
{
    return MAX(SHORTEST_REST, REST_PER_THREAD * drain->queues.count);
}

void drain_acknowledge_snapshot(struct drain *drain)
{
    const struct sonde_pool_geometry *pool = &drain->region->geometry.notices;

    vector_each(slot, &drain->snapshot_requests)
        region_free_slot(drain->region, pool, *slot, (size_t)1 << pool->slot_shift);
    drain->snapshot_requests.count = 0;
}

void drain_name_threads(struct drain *drain)
{
    struct descendants *descendants = drain->observer.descendants;

    if (descendants && descendants->event.count) {
        descendants_update(descendants, true);
        vector_each(entry, &drain->queues)
            take_reported_name(drain, *entry);
        return;
    }

    vector_each(entry, &drain->queues) {
        const struct unpacker *unpacker = &(*entry)->unpacker;
        if (!outer_id_of(*entry) || unpacker->process->is_dead)
            continue;

        AUTO_FREE char *name = file_first_line("/proc/%d/task/%" PRIu64 "/comm",
                                               unpacker->process->outer_pid, outer_id_of(*entry));
        if (name)
            catalog_name_thread(drain->context.processes.catalog, unpacker->id, name);
    }
}

void drain_free(struct drain *drain)
{
    workers_free(drain->workers);
    vector_each(queue, &drain->queues)
        thread_queue_free(*queue);
    vector_each(batcher, &drain->batchers)
        free(*batcher);
    vector_free(&drain->queues);
    vector_free(&drain->batchers);
    vector_free(&drain->is_queued);
    vector_free(&drain->snapshot_requests);
    map_free(&drain->queues_by_key);
    unpack_context_free(&drain->context);
}
