#include "waiting.h"

#include "filters.h"
#include "mapping.h"
#include "process.h"
#include "threads.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* A spin is counted, not timed: the clock may be forbidden too. These are in spins. */
#define SPIN_TIME (MILLISECOND / 100)
#define BRIEF_SPINS 1000
#define MOST_SPINS 200000

#define LONGEST_SLEEP (10 * SECOND)
#define LONGEST_SLEEP_FOR_READING (2 * SECOND)

/* A recorder that is alive but busy, as with a large program's symbols, gets 16 times as long. */
#define BUSY_PATIENCE_SHIFT 4

/* What a nap counts for if a wake-up or a signal ends it. */
#define BROKEN_NAP (MILLISECOND / 8)

/* Only a timeout tells a sleeper that the recorder has died. */
#define LONGEST_NAP (SECOND / 2)

/* A wake-up does not reach into a library OS or a virtual machine. */
#define FIRST_NAP_UNHEARD (MILLISECOND / 8)

#define CROWDS_IN_THRONG 16

#define FUTEX_WAIT_SHARED 0
#define LOCK_HELD 1
#define LOCK_ABANDONED 2

struct question {
    enum sonde_answer answer;
    sonde_flag *slot;
    uintptr_t word;
};

struct waiter {
    struct sonde_wait *wait;
    struct question question;
    bool needs_no_answer;
    bool is_one_too_many;
    bool is_grower; /* it has the mapping's lock */
    uint32_t spins;
    uint64_t slept;
};

static uint32_t relaxes_per_spin = 256;
static sonde_flag question_serial;

/* 1 + the recorder's pass at which it was last waited for in vain: briefly, and patiently. */
static volatile uintptr_t silent_since[2];

SONDE_LOCAL void spin(void)
{
    for (volatile uint32_t i = 0; i < relaxes_per_spin; i++)
        sonde_relax();
}

void sonde_waiting_calibrate(void)
{
    uint32_t shortest = UINT32_MAX;

    for (int round = 0; round < 3; round++) {
        uint64_t start = system_nanoseconds();
        spin();
        uint64_t time = system_nanoseconds() - start;
        if (time && time < shortest)
            shortest = (uint32_t)time;
    }
    if (shortest < MILLISECOND)
        relaxes_per_spin = 1 + relaxes_per_spin * (uint32_t)SPIN_TIME / shortest;
}

SONDE_LOCAL uintptr_t recorder_pass(void)
{
    return 1 + shared_load(&sonde_process_probe.region->block_futex);
}

/* Posts the question if there is room for it, and takes any answer. */
SONDE_LOCAL void ask(struct question *question)
{
    volatile uint64_t *slots = sonde_process_probe.region->questions;
    if (question->answer != SONDE_ANSWER_NONE)
        return;

    for (size_t i = 0; !question->slot && i < SONDE_QUESTIONS; i++) {
        if (shared_load(&slots[i]))
            continue;

        question->word = (uint32_t)(flag_add(&question_serial, 1) << SONDE_QUESTION_SERIAL_SHIFT |
                                    sonde_threads_public_id() << SONDE_QUESTION_THREAD_SHIFT);
        if (flag_swap((sonde_flag *)&slots[i], 0, question->word | SONDE_ANSWER_PENDING))
            question->slot = (sonde_flag *)&slots[i];
    }

    uintptr_t word = question->slot ? *question->slot : 0;
    if ((word & ~(uintptr_t)SONDE_ANSWER_MASK) != question->word || !word)
        question->slot = NULL;
    else if ((word & SONDE_ANSWER_MASK) != SONDE_ANSWER_PENDING)
        question->answer = word & SONDE_ANSWER_MASK;
}

SONDE_LOCAL void withdraw(struct question *question)
{
    uintptr_t word = question->slot ? *question->slot : 0;

    /* If an answer gets in first, the recorder clears the slot later. */
    if (word && (word & ~(uintptr_t)SONDE_ANSWER_MASK) == question->word)
        flag_swap(question->slot, word, 0);
    question->slot = NULL;

    /* A filter is never taken off. */
    if (question->answer == SONDE_ANSWER_FILTERED)
        sonde_self.known_answer = SONDE_ANSWER_FILTERED;
}

SONDE_LOCAL void begin_question(struct question *question)
{
    question->answer = sonde_self.known_answer;
    question->slot = NULL;
    question->word = 0;
}

bool sonde_waiting_for_leave(enum sonde_patience patience)
{
    struct sonde_probe *probe = &sonde_process_probe;
    struct question question;
    if (shared_load(&probe->region->when_full) == SONDE_WHEN_FULL_DROP)
        patience = SONDE_BRIEFLY;

    begin_question(&question);
    for (uint32_t spins = 0;
         question.answer == SONDE_ANSWER_NONE && silent_since[patience] != recorder_pass() &&
         sonde_probe_is_wanted(probe);
         spins++) {
        spin();
        ask(&question);
        if (spins == (patience == SONDE_BRIEFLY ? BRIEF_SPINS : MOST_SPINS)) {
            silent_since[patience] = recorder_pass();
            break;
        }
    }
    withdraw(&question);
    return question.answer == SONDE_ANSWER_UNFILTERED;
}

bool sonde_waiting_lock(sonde_flag *lock)
{
    for (uint32_t spins = 0; !flag_swap(lock, 0, LOCK_HELD); spins++) {
        if (*lock == LOCK_ABANDONED ||
            (spins >= MOST_SPINS && flag_swap(lock, LOCK_HELD, LOCK_ABANDONED)))
            return false;
        spin();
    }
    return true;
}

SONDE_LOCAL const volatile uint64_t *futex_of(enum sonde_goal goal)
{
    const volatile struct sonde_region *region = sonde_process_probe.region;

    return goal == SONDE_GOAL_BLOCK    ? &region->block_futex
           : goal == SONDE_GOAL_NOTICE ? &region->notice_futex
                                       : &region->read_futex;
}

/* It reads no clock, since the thread may wake up to a filter that another thread has installed. */
SONDE_LOCAL void nap(struct waiter *waiter, uintptr_t pass)
{
    volatile struct sonde_region *region = sonde_process_probe.region;
    uint64_t length =
        shared_load(&region->usual_blocks) ? LONGEST_NAP : FIRST_NAP_UNHEARD + waiter->slept;
    long timeout[2] = {0, (long)(length < LONGEST_NAP ? length : LONGEST_NAP)};
    uintptr_t heartbeat = shared_load(&region->heartbeat);

    flag_swap((sonde_flag *)&region->sleepers, false, true);
    long result = system_call(SYS_futex, (long)futex_of(waiter->wait->goal), FUTEX_WAIT_SHARED,
                              (long)(uint32_t)pass, (long)timeout);

    uint64_t time = result == -ETIMEDOUT ? (uint64_t)timeout[1] : BROKEN_NAP;
    bool is_busy =
        waiter->wait->goal != SONDE_GOAL_READ && shared_load(&region->heartbeat) != heartbeat;
    waiter->slept += is_busy ? time >> BUSY_PATIENCE_SHIFT : time;

    if (sonde_filters_are_coming()) {
        waiter->needs_no_answer = false;
        begin_question(&waiter->question);
    }
}

/* Returns whether this thread now waits to grow the mapping. */
SONDE_LOCAL bool try_to_grow(struct waiter *waiter)
{
    if (!sonde_mapping_may_grow() || waiter->question.answer == SONDE_ANSWER_FILTERED)
        return false;
    waiter->is_grower = waiter->is_grower || sonde_mapping_lock();
    if (!waiter->is_grower)
        return false;

    if (!waiter->needs_no_answer) {
        ask(&waiter->question);
        if (waiter->question.answer != SONDE_ANSWER_UNFILTERED)
            return true;
    }
    if (sonde_mapping_room() != SONDE_ROOM_ENOUGH)
        sonde_mapping_grow();
    return true;
}

SONDE_LOCAL bool give_up(enum sonde_trouble trouble)
{
    sonde_probe_note_trouble(&sonde_process_probe, trouble);
    return false;
}

/* One step of a wait whose goal was just missed, in the recorder's `pass`. False to give up. */
SONDE_LOCAL bool go_on_waiting(struct waiter *waiter, uintptr_t pass)
{
    struct sonde_probe *probe = &sonde_process_probe;
    struct question *question = &waiter->question;
    enum sonde_goal goal = waiter->wait->goal;
    bool may_wait = sonde_probe_may_wait(probe, waiter->wait);
    enum sonde_patience patience = may_wait ? SONDE_PATIENTLY : SONDE_BRIEFLY;
    enum sonde_room room = goal == SONDE_GOAL_BLOCK ? sonde_mapping_room() : SONDE_ROOM_ENOUGH;
    if (probe->closed || silent_since[patience] == recorder_pass())
        return false;

    if (waiter->is_one_too_many ||
        (room == SONDE_ROOM_NONE && question->answer == SONDE_ANSWER_FILTERED))
        return give_up(SONDE_TROUBLE_FILTERED);
    if (room == SONDE_ROOM_NONE && !sonde_mapping_may_grow())
        return give_up(SONDE_TROUBLE_NO_ADDRESS_SPACE);

    bool is_growing = room != SONDE_ROOM_ENOUGH && try_to_grow(waiter);
    if (waiter->is_grower && !is_growing) {
        waiter->is_grower = false;
        sonde_mapping_unlock();
    }
    if (!is_growing && !may_wait &&
        (room == SONDE_ROOM_ENOUGH || !sonde_mapping_may_grow() ||
         question->answer == SONDE_ANSWER_FILTERED))
        return false;

    if (!waiter->needs_no_answer)
        ask(question);
    bool has_leave = question->answer == SONDE_ANSWER_UNFILTERED ||
                     (waiter->needs_no_answer && question->answer == SONDE_ANSWER_NONE);
    if (has_leave && may_wait && !is_growing) {
        withdraw(question);
        nap(waiter, pass);
    } else {
        spin();
        waiter->spins++;
    }

    if (waiter->spins < (may_wait ? MOST_SPINS : BRIEF_SPINS) &&
        waiter->slept < (goal == SONDE_GOAL_READ ? LONGEST_SLEEP_FOR_READING : LONGEST_SLEEP))
        return true;

    /* Reading a large module's symbols takes long, and is no sign that the recorder is stuck. */
    if (goal == SONDE_GOAL_READ)
        return false;
    silent_since[patience] = recorder_pass();
    return may_wait && give_up(SONDE_TROUBLE_TIMED_OUT);
}

SONDE_LOCAL void join_crowd(struct waiter *waiter)
{
    volatile struct sonde_region *region = sonde_process_probe.region;
    uintptr_t crowd_size = shared_load(&region->crowd_size);
    uintptr_t waits = flag_add((sonde_flag *)&region->waits, 1);
    if (!crowd_size || waits <= crowd_size)
        return;

    waiter->needs_no_answer =
        !(shared_load(&region->advice) & SONDE_ADVICE_FILTER_SEEN) && !sonde_filters_are_coming();
    waiter->is_one_too_many = !waiter->needs_no_answer && waits > CROWDS_IN_THRONG * crowd_size;
}

bool sonde_waiting_for_goal(struct sonde_wait *wait)
{
    struct sonde_probe *probe = &sonde_process_probe;
    struct waiter waiter = {.wait = wait};
    bool is_reached;

    begin_question(&waiter.question);
    if (sonde_probe_may_wait(probe, wait))
        join_crowd(&waiter);
    for (uintptr_t pass = shared_load(futex_of(wait->goal));
         !(is_reached = sonde_probe_try(probe, wait)) && go_on_waiting(&waiter, pass);)
        pass = shared_load(futex_of(wait->goal));

    withdraw(&waiter.question);
    if (waiter.is_grower)
        sonde_mapping_unlock();
    return is_reached;
}
