/* Writes records. It never waits: what has no room is dropped, and the caller counts it. */
#ifndef SONDE_FIRMWARE_RING_H
#define SONDE_FIRMWARE_RING_H

#include "state.h"

#define LONGEST_CALL 10
#define LONGEST_NOTE 17 /* but for its text */

/* Calls leave this much to notes, so that tasks and phases outlast a flood of calls. */
#define KEPT_FOR_NOTES (RING_SIZE / 4)

PORT uint32_t ring_used(void)
{
    return session.head - sonde_rtt.header.tail;
}

static void ring_put(uint32_t number)
{
    uint32_t head = session.head;

    for (; number >= 0x80; number >>= 7)
        sonde_rtt.ring[head++ % RING_SIZE] = (uint8_t)(number | 0x80);
    sonde_rtt.ring[head++ % RING_SIZE] = (uint8_t)number;
    session.head = head;
}

PORT void ring_put_byte(uint32_t byte)
{
    sonde_rtt.ring[session.head++ % RING_SIZE] = (uint8_t)byte;
}

/* The varint has 34 bits, so its first byte is made apart. */
static void ring_begin(uint32_t kind)
{
    uint32_t elapsed = session.clock.now - session.last_time;
    uint32_t rest = elapsed >> 5;

    session.last_time = session.clock.now;
    ring_put_byte((rest ? 0x80 : 0) | (elapsed & 31) << 2 | kind);
    if (rest)
        ring_put(rest);
}

PORT void ring_commit(void)
{
    port_publish();
    sonde_rtt.header.head = session.head;
}

/* If no record follows, the recorder learns from this how long the run went on. */
static __attribute__((noinline)) bool ring_drop(void)
{
    sonde_rtt.header.untold = (session.clock.now - session.last_time) << 1 | session.drops_notes;
    return false;
}

/* After one has failed, all do, until `drops_notes` is cleared. */
static bool ring_note_text(uint32_t type, uint32_t first, uint32_t second, const char *text)
{
    uint32_t length = 0;

    while (text && length < SONDE_RTT_LONGEST_TEXT && text[length])
        length++;
    if (session.drops_notes || ring_used() > RING_SIZE - LONGEST_NOTE - length) {
        session.drops_notes = session.drops_calls = true;
        return ring_drop();
    }

    sonde_rtt.header.untold = 0;
    ring_begin(SONDE_RTT_NOTE);
    ring_put(type << 2 | (first ? 1 : 0) | (second ? 2 : 0));
    if (first)
        ring_put(first);
    if (second)
        ring_put(second);
    if (type >= SONDE_RTT_PHASE_BEGIN)
        ring_put(length);
    while (length--)
        ring_put_byte((uint8_t)*text++);
    ring_commit();
    return true;
}

static __attribute__((noinline)) bool ring_note(uint32_t type, uint32_t first, uint32_t second)
{
    return ring_note_text(type, first, second, 0);
}

static bool ring_call(uint32_t kind, uint32_t function)
{
    if (session.drops_calls)
        return ring_drop();
    if (ring_used() > RING_SIZE - KEPT_FOR_NOTES - LONGEST_CALL) {
        session.drops_calls = true;
        ring_note(SONDE_RTT_FULL, 0, 0);
        return false;
    }

    ring_begin(kind);
    if (kind != SONDE_RTT_LEAVE) {
        int32_t distance = (int32_t)((function >> 1) - session.last_function);
        session.last_function = function >> 1;
        ring_put((uint32_t)distance << 1 ^ (uint32_t)(distance >> 31));
    }
    ring_commit();
    return true;
}

#endif
