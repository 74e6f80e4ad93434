/*
 * What firmware and `sonde record rtt` share: a header, counters and a ring of bytes, one after the
 * other at the symbol `sonde_rtt`. The recorder reads and writes them through the debug port.
 */
#ifndef SONDE_RTT_LAYOUT_H
#define SONDE_RTT_LAYOUT_H

#include <stdint.h>

#define SONDE_RTT_VERSION 1
#define SONDE_RTT_KEY 0x74747253U
#define SONDE_RTT_MOST_KEPT 4

enum sonde_rtt_clock {
    SONDE_RTT_CYCLE_COUNTER,
    SONDE_RTT_SYSTICK,
    SONDE_RTT_OWN_CLOCK,
};

/* To start, the recorder clears all of it, sets its own words, and sets the key last. */
struct sonde_rtt_header {
    /* The probe does nothing without the key, so it may run before RAM is initialised. */
    uint32_t key;

    /* The probe's. */
    uint32_t head;          /* how many bytes it has written, always whole records */
    uint16_t ring_bits;     /* 0 until it has started */
    uint16_t counter_count; /* how many there is room for */
    uint32_t lost;          /* events that no record has told of yet */
    uint32_t untold;  /* meanwhile: twice the time since the last record, + 1 if notes are lost */
    uint16_t is_busy; /* a probe is running */
    uint16_t is_unprivileged; /* one has run that could not mask interrupts */

    /* The recorder's. */
    uint32_t tail;
    uint32_t round; /* when it changes, the probe sends its counters and the time */
    uint32_t clock;
    uint32_t short_time;                      /* calls under this may become counted; 0 for none */
    uint32_t kept_timed[SONDE_RTT_MOST_KEPT]; /* but for these functions, with their Thumb bit */
};

struct sonde_rtt_counter {
    uint32_t function;
    uint32_t calls; /* that have not been sent */
};

/*
 * A record starts with a varint: the time since the last record, shifted left by two, and its kind.
 * An enter then has the distance in halfwords from the last function entered, as a zigzag varint.
 */
enum sonde_rtt_kind {
    SONDE_RTT_LEAVE,
    SONDE_RTT_ENTER,
    SONDE_RTT_ENTER_IN_HANDLER,
    SONDE_RTT_NOTE,
};

/*
 * A note has a byte: its type shifted left by two, and a bit for each of its two numbers that is
 * not 0. Those follow as varints. The last three types end with a text, which has a length byte.
 */
enum sonde_rtt_note {
    SONDE_RTT_START,     /* version; the next SONDE_RTT_TRIALS calls' events only time the probe */
    SONDE_RTT_TIME,      /* nothing but time has passed */
    SONDE_RTT_FULL,      /* calls are dropped from here on; notes still come */
    SONDE_RTT_LOST,      /* events; whether notes were among them, since the last record */
    SONDE_RTT_RETURNED,  /* stack; how many of its frames ended meanwhile */
    SONDE_RTT_ENTERED,   /* stack; how many frames it has that began meanwhile */
    SONDE_RTT_RECOVERED, /* calls come again */
    SONDE_RTT_SWITCH,    /* the stack that runs from now on */
    SONDE_RTT_STATE,     /* stack; a state of <sonde/firmware.h> */
    SONDE_RTT_COUNTED,   /* counter; the function that it counts from now on */
    SONDE_RTT_CALLS,     /* counter; calls since its last note, in the task that runs */
    SONDE_RTT_PAUSE,     /* whether it is paused */
    SONDE_RTT_SNAPSHOT,
    SONDE_RTT_PHASE_END,
    SONDE_RTT_PHASE_BEGIN,
    SONDE_RTT_MARK,
    SONDE_RTT_TASK, /* stack; the handle of the task that has it from now on; its name */
};

enum sonde_rtt_stack {
    SONDE_RTT_NO_TASK,
    SONDE_RTT_HANDLERS,
    SONDE_RTT_FIRST_TASK,
    SONDE_RTT_PHASES = 126,  /* phases nest as calls do */
    SONDE_RTT_NO_ROOM = 127, /* any task for which the probe has no entry */
};

#define SONDE_RTT_TRIALS 8
#define SONDE_RTT_LONGEST_TEXT 127
#define SONDE_RTT_MOST_COUNTERS 255
#define SONDE_RTT_MOST_RING_BITS 16

#endif
