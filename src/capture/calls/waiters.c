#include "capture/calls/waiters.h"

#include "capture/calls/remote_sleds.h"
#include "capture/procfs.h"
#include "os/time.h"
#include "os/workers.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So many threads may spin for an answer. Each can hold a processor for a whole time slice. */
#define SPINNERS_PER_PROCESSOR 2
#define FEWEST_SPINNERS SONDE_QUESTIONS

/* A crowd comes in waves, and each would spin afresh. */
#define CROWD_MEMORY (SECOND / 2)

/* An answer that lies for this long was for a thread that has died. */
#define SWEEP_INTERVAL SECOND

#define HEARTBEAT_INTERVAL (50 * MILLISECOND)

static void allow_crowds(const struct waiters *waiters)
{
    region_store(&waiters->region->header->crowd_size, waiters->crowd_size);
}

void waiters_advise(struct waiters *waiters, enum sonde_advice advice)
{
    __atomic_fetch_or(&waiters->region->header->advice, advice, __ATOMIC_RELEASE);
}

/* Filters that we have too, as in a container, evidently allow what ordinary code does. */
static bool has_own_filter(struct waiters *waiters, const struct task_status *status)
{
    if (status->filters == waiters->own_filters)
        return false;

    waiters_advise(waiters, SONDE_ADVICE_FILTER_SEEN);
    return true;
}

static bool are_descendants_unfiltered(struct waiters *waiters)
{
    AUTO_FREE id_list processes = procfs_descendants_of(getpid());
    bool is_unfiltered = processes.count;

    for (size_t i = 0; is_unfiltered && i < processes.count; i++) {
        AUTO_FREE id_list threads = procfs_threads_of((pid_t)processes.items[i]);
        struct task_status status;
        vector_each(thread, &threads) {
            if (procfs_read_status((pid_t)*thread, &status) && has_own_filter(waiters, &status))
                is_unfiltered = false;
        }
    }
    return is_unfiltered;
}

static bool is_unfiltered(struct waiters *waiters, pid_t thread)
{
    struct task_status status;

    if (waiters->is_shared && !(thread && procfs_is_descendant(thread)))
        return false;
    if (!thread)
        return are_descendants_unfiltered(waiters);
    return procfs_read_status(thread, &status) && !has_own_filter(waiters, &status);
}

static bool replace_question(uint64_t *slot, uint64_t question, uint64_t replacement)
{
    return __atomic_compare_exchange_n(slot, &question, replacement, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static void answer_questions(struct waiters *waiters)
{
    uint64_t *slots = waiters->region->header->questions;

    for (size_t i = 0; i < SONDE_QUESTIONS; i++) {
        uint64_t question = region_load(&slots[i]);
        if ((question & SONDE_ANSWER_MASK) != SONDE_ANSWER_PENDING)
            continue;

        pid_t thread =
            (pid_t)(question >> SONDE_QUESTION_THREAD_SHIFT & SONDE_QUESTION_THREAD_MASK);
        bool has_leave = is_unfiltered(waiters, thread);
        if (has_leave && waiters->is_shared)
            allow_crowds(waiters);
        replace_question(&slots[i], question,
                         question - SONDE_ANSWER_PENDING +
                             (has_leave ? SONDE_ANSWER_UNFILTERED : SONDE_ANSWER_FILTERED));
    }
}

static void *respond(void *argument)
{
    struct waiters *waiters = argument;

    for (uint64_t beat = 1;; beat++) {
        uint64_t next = time_now() + HEARTBEAT_INTERVAL;
        struct timespec deadline = {(time_t)(next / SECOND), (long)(next % SECOND)};
        if (sem_clockwait(&waiters->may_end, CLOCK_MONOTONIC, &deadline) == 0)
            return NULL;

        region_store(&waiters->region->header->heartbeat, beat);
        answer_questions(waiters);
    }
}

void waiters_start(struct waiters *waiters, struct region *region, bool is_shared)
{
    struct task_status own;

    procfs_read_status(getpid(), &own);

    /* Filters so strict count as the program's own, so that its probes take no liberties. */
    if (own.filters && remote_sleds_are_required())
        own.filters = 0;

    *waiters = (struct waiters){region, is_shared, own.filters};
    waiters->crowd_size = MAX(SPINNERS_PER_PROCESSOR * workers_processor_count(), FEWEST_SPINNERS);
    region_store(&region->header->filters, own.filters);
    region_store(&region->header->pid_namespace, procfs_pid_namespace());
    if (!is_shared) {
        region_store(&region->header->usual_blocks, region->usual_blocks);
        allow_crowds(waiters);
    }

    sem_init(&waiters->may_end, 0, 0);
    waiters->has_responder = pthread_create(&waiters->responder, NULL, respond, waiters) == 0;
}

void waiters_stop(struct waiters *waiters)
{
    if (!waiters->has_responder)
        return;

    sem_post(&waiters->may_end);
    pthread_join(waiters->responder, NULL);
}

static void sweep_questions(struct waiters *waiters, uint64_t now)
{
    uint64_t *slots = waiters->region->header->questions;
    if (now < waiters->next_sweep)
        return;

    waiters->next_sweep = now + SWEEP_INTERVAL;
    for (size_t i = 0; i < SONDE_QUESTIONS; i++) {
        replace_question(&slots[i], waiters->swept_questions[i], 0);
        waiters->swept_questions[i] = region_load(&slots[i]);
    }
}

static size_t count_free(const struct region *region, const struct sonde_pool_geometry *pool,
                         size_t count)
{
    size_t free_slots = 0;

    for (size_t index = 0; index < count; index++)
        free_slots += region_load(region_state(region, pool, index)) == SONDE_SLOT_FREE;
    return free_slots;
}

/* Returns whether more may be asleep. */
static bool wake(uint64_t *futex, size_t count)
{
    int most = (int)MIN(count, INT_MAX);
    return !most || syscall(SYS_futex, futex, FUTEX_WAKE, most) >= most;
}

static void begin_pass(struct waiters *waiters)
{
    struct sonde_region *header = waiters->region->header;

    waiters->passes++;
    region_store(&header->block_futex, waiters->passes);
    region_store(&header->notice_futex, waiters->passes);
    region_store(&header->read_futex, waiters->passes);
}

static void count_waits(struct waiters *waiters, uint64_t now)
{
    uint64_t *waits = &waiters->region->header->waits;

    if (region_load(waits) > waiters->waits_floor + waiters->crowd_size)
        waiters->crowd_end = now + CROWD_MEMORY;
    waiters->waits_floor = now < waiters->crowd_end ? waiters->crowd_size : 0;
    region_store(waits, waiters->waits_floor);
}

void waiters_serve(struct waiters *waiters)
{
    const struct region *region = waiters->region;
    const struct sonde_geometry *geometry = &region->geometry;
    struct sonde_region *header = region->header;
    uint64_t now = time_now();

    answer_questions(waiters);
    sweep_questions(waiters, now);

    /* A thread sets the flag before the kernel compares its futex, so one of us sees the other. */
    begin_pass(waiters);
    if (__atomic_exchange_n(&header->sleepers, 0, __ATOMIC_SEQ_CST) || waiters->may_have_sleepers) {
        bool on_notices = wake(&header->notice_futex,
                               count_free(region, &geometry->notices, geometry->notices.count));
        bool on_blocks =
            wake(&header->block_futex, count_free(region, &geometry->blocks, region->open_blocks));
        wake(&header->read_futex, SIZE_MAX);
        waiters->may_have_sleepers = on_notices || on_blocks;
    }
    count_waits(waiters, now);
}

void waiters_wake_all(struct waiters *waiters)
{
    struct sonde_region *header = waiters->region->header;

    begin_pass(waiters);
    wake(&header->block_futex, SIZE_MAX);
    wake(&header->notice_futex, SIZE_MAX);
    wake(&header->read_futex, SIZE_MAX);
}
