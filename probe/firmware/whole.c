/*
 * The whole probe of `sonde cc --firmware`: the hooks and requests, which write to a ring that a
 * debug probe reads. It needs no library and no start-up. Compile it with -Os, and with no probes.
 */
#include "tasks.h"

#include <sonde/probe.h>

/* What begin() returns if there is nothing to do. No mask has this value. */
#define NOT_RECORDING 2

/* As the kernel last said, also while nothing is recorded. */
static const void *next_task;
static const char *next_name;

void __cyg_profile_func_enter(void *function, void *call_site);
void __cyg_profile_func_exit(void *function, void *call_site);

static void clear(volatile void *memory, uint32_t size)
{
    for (volatile uint32_t *word = memory; size; size -= sizeof(*word))
        *word++ = 0;
}

static void start(void)
{
    clear(&session, sizeof(session));
    clear(sonde_rtt.counters, sizeof(sonde_rtt.counters));
    port_read_clock(&session.clock, sonde_rtt.header.clock);
    session.last_time = session.clock.now;
    sonde_rtt.header.counter_count = SONDE_FIRMWARE_COUNTERS;
    sonde_rtt.header.ring_bits = __builtin_ctz(RING_SIZE);
    ring_note(SONDE_RTT_START, SONDE_RTT_VERSION, 0);

    sonde_rtt.header.is_busy = false;
    for (uint32_t i = 0; i < SONDE_RTT_TRIALS / 2; i++) {
        __cyg_profile_func_enter(0, 0);
        __cyg_profile_func_exit(0, 0);
    }
    sonde_rtt.header.is_busy = true;
}

static void drift(struct drift *drift, bool enters)
{
    sonde_rtt.header.lost++;
    if (enters)
        drift->entered++;
    else if (drift->entered)
        drift->entered--;
    else
        drift->returned++;
}

static void send_drift(struct drift *drift, uint32_t number)
{
    if (drift->returned && ring_note(SONDE_RTT_RETURNED, number, drift->returned))
        drift->returned = 0;
    if (drift->entered && ring_note(SONDE_RTT_ENTERED, number, drift->entered))
        drift->entered = 0;
}

static void send_pause(void)
{
    if (session.is_pause_unsent && ring_note(SONDE_RTT_PAUSE, session.is_paused, 0))
        session.is_pause_unsent = false;
}

/* If the ring fills again on the way, the next attempt goes on from there. */
static __attribute__((noinline)) void recover(void)
{
    bool dropped_notes = session.drops_notes;

    session.drops_notes = false;
    ring_note(SONDE_RTT_LOST, sonde_rtt.header.lost, dropped_notes);
    sonde_rtt.header.lost = 0;

    for (uint32_t number = 0; number < STACKS; number++) {
        tasks_send(number);
        send_drift(&session.stacks[number].drift, number);
    }
    send_drift(&session.phases, SONDE_RTT_PHASES);
    tasks_send_switch();
    send_pause();
    session.drops_calls = !ring_note(SONDE_RTT_RECOVERED, 0, 0);
}

static __attribute__((noinline)) void begin_round(void)
{
    session.round = sonde_rtt.header.round;
    clear(session.heat, sizeof(session.heat));
    counting_send();
    ring_note(SONDE_RTT_TIME, 0, 0);
}

/* Masks interrupts, reads the clock, and sends whatever is due. Returns what end() takes. */
static uint32_t begin(uint32_t entered)
{
    bool is_handler = port_exception();
    uint32_t control = port_control();

    /* Such code can neither mask interrupts nor read a clock: it would fault. */
    if (!is_handler && (control & CONTROL_UNPRIVILEGED)) {
        sonde_rtt.header.is_unprivileged = true;
        return NOT_RECORDING;
    }

    /* An NMI or a fault can still interrupt a probe. It is left out whole. */
    uint32_t mask = port_mask();
    if (sonde_rtt.header.is_busy || sonde_rtt.header.key != SONDE_RTT_KEY) {
        port_restore(mask);
        return NOT_RECORDING;
    }

    sonde_rtt.header.is_busy = true;
    if (!sonde_rtt.header.ring_bits)
        start();
    port_read_clock(&session.clock, sonde_rtt.header.clock);
    if (entered && is_handler && sonde_rtt.header.clock == SONDE_RTT_SYSTICK)
        port_note_handler(&session.clock, entered);

    if (session.drops_calls && ring_used() <= FILLING)
        recover();
    if (session.round != sonde_rtt.header.round)
        begin_round();

    /* A kernel names its first task while it is still starting up, on the main stack. */
    const void *task = is_handler || (control & CONTROL_PROCESS_STACK) ? next_task : 0;
    if (task != session.task)
        tasks_switch(task, next_name);
    return mask;
}

PORT void end(uint32_t mask)
{
    sonde_rtt.header.is_busy = false;
    port_restore(mask);
}

static void take_call(uint32_t function, bool enters)
{
    uint32_t mask = begin(enters ? function : 0);
    if (mask == NOT_RECORDING)
        return;

    bool is_handler = port_exception();
    struct stack *stack = &session.stacks[is_handler                 ? SONDE_RTT_HANDLERS
                                          : session.running < STACKS ? session.running
                                                                     : SONDE_RTT_NO_TASK];
    if (enters ? !counting_enter(stack, function) : !counting_leave(stack)) {
        if (!ring_call(enters ? SONDE_RTT_ENTER + is_handler : SONDE_RTT_LEAVE, function))
            drift(&stack->drift, enters);
        if (!enters)
            counting_consider(function);
        session.leaf = enters ? function : 0;
        session.leaf_start = session.clock.now;
    }
    end(mask);
}

__attribute__((noinline)) void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)call_site;
    if (sonde_rtt.header.key == SONDE_RTT_KEY)
        take_call((uint32_t)function, true);
}

__attribute__((noinline)) void __cyg_profile_func_exit(void *function, void *call_site)
{
    (void)call_site;
    if (sonde_rtt.header.key == SONDE_RTT_KEY)
        take_call((uint32_t)function, false);
}

void sonde_request(int request, const void *argument, size_t size)
{
    (void)size;
    if (sonde_rtt.header.key != SONDE_RTT_KEY || request > SONDE_REQUEST_SNAPSHOT)
        return;

    uint32_t mask = begin(0);
    if (mask == NOT_RECORDING)
        return;

    /* So that counts are exact in each phase, and outside pauses. */
    if (request != SONDE_REQUEST_MARK)
        counting_send();

    if (request <= SONDE_REQUEST_RESUME) {
        session.is_paused = request == SONDE_REQUEST_PAUSE;
        session.is_pause_unsent = true;
        send_pause();
    } else if (request == SONDE_REQUEST_PHASE_BEGIN || request == SONDE_REQUEST_PHASE_END) {
        bool begins = request == SONDE_REQUEST_PHASE_BEGIN;
        if (!ring_note_text(SONDE_RTT_PHASE_END + begins, 0, 0, begins ? argument : 0))
            drift(&session.phases, begins);
    } else if (request == SONDE_REQUEST_MARK ? !ring_note_text(SONDE_RTT_MARK, 0, 0, argument)
                                             : !ring_note(SONDE_RTT_SNAPSHOT, 0, 0)) {
        sonde_rtt.header.lost++;
    }
    end(mask);
}

void sonde_task_request(int event, const void *task, const char *name)
{
    if (event == SONDE_TASK_RUNS) {
        uint32_t mask = port_mask();
        next_task = task;
        next_name = name;
        port_restore(mask);
    }
    if (sonde_rtt.header.key != SONDE_RTT_KEY)
        return;

    uint32_t mask = begin(0);
    if (mask == NOT_RECORDING)
        return;

    if (event != SONDE_TASK_RUNS)
        tasks_set_state(task, name, (uint32_t)event);
    if (session.drops_notes)
        sonde_rtt.header.lost++;
    end(mask);
}
