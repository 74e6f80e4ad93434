/*
 * For --adaptive. The ring fills long before the recorder could answer, so the probe itself chooses
 * the functions that are only counted: short ones that call no timed function, and keep coming
 * while the ring is filling. Their callers may be next.
 */
#ifndef SONDE_FIRMWARE_COUNTING_H
#define SONDE_FIRMWARE_COUNTING_H

#include "ring.h"

#define FILLING (RING_SIZE / 4)
#define CALLS_WHILE_FILLING 4 /* in one of the recorder's rounds */
#define OUTERMOST_BIT (1U << 31)

static struct sonde_rtt_counter *counting_find(uint32_t function)
{
    for (uint32_t i = 0; i < session.counters_used; i++) {
        if (sonde_rtt.counters[i].function == function)
            return &sonde_rtt.counters[i];
    }
    return 0;
}

static void counting_send(void)
{
    for (uint32_t i = 0; i < session.counters_used; i++) {
        struct sonde_rtt_counter *counter = &sonde_rtt.counters[i];

        if (i == session.counters_sent && ring_note(SONDE_RTT_COUNTED, i, counter->function))
            session.counters_sent++;
        if (counter->calls && ring_note(SONDE_RTT_CALLS, i, counter->calls))
            counter->calls = 0;
    }
}

/* Returns whether the call was counted. Its leave goes by the stack, as the choice may change. */
PORT bool counting_enter(struct stack *stack, uint32_t function)
{
    if (stack->beyond || stack->counted & OUTERMOST_BIT) {
        stack->beyond++;
        return false;
    }

    struct sonde_rtt_counter *counter = counting_find(function);
    stack->counted <<= 1;
    if (!counter)
        return false;

    stack->counted |= 1;
    counter->calls++;
    return true;
}

PORT bool counting_leave(struct stack *stack)
{
    if (stack->beyond) {
        stack->beyond--;
        return false;
    }

    bool was_counted = stack->counted & 1;
    stack->counted >>= 1;
    return was_counted;
}

/* A timed call has ended. */
PORT void counting_consider(uint32_t function)
{
    if (function != session.leaf || ring_used() < FILLING ||
        session.clock.now - session.leaf_start >= sonde_rtt.header.short_time)
        return;

    for (uint32_t i = 0; i < SONDE_RTT_MOST_KEPT; i++) {
        if (sonde_rtt.header.kept_timed[i] == function)
            return;
    }

    uint8_t *heat = &session.heat[(function * 0x9e3779b1U >> 24) % HEAT_SLOTS];
    if (++*heat < CALLS_WHILE_FILLING || session.counters_used == SONDE_FIRMWARE_COUNTERS ||
        counting_find(function))
        return;

    *heat = 0;
    sonde_rtt.counters[session.counters_used++].function = function;
}

#endif
