/* All the memory of the firmware probe. It is touched only with interrupts masked. */
#ifndef SONDE_FIRMWARE_STATE_H
#define SONDE_FIRMWARE_STATE_H

#include "cortex_m.h"

/* With these defaults, it takes under 1 KiB. */
#ifndef SONDE_FIRMWARE_RING
#define SONDE_FIRMWARE_RING 512
#endif
#ifndef SONDE_FIRMWARE_TASKS
#define SONDE_FIRMWARE_TASKS 10
#endif
#ifndef SONDE_FIRMWARE_COUNTERS
#define SONDE_FIRMWARE_COUNTERS 16
#endif

#define RING_SIZE ((uint32_t)(SONDE_FIRMWARE_RING))
#define STACKS (SONDE_RTT_FIRST_TASK + (SONDE_FIRMWARE_TASKS))
#define HEAT_SLOTS 16

_Static_assert(RING_SIZE >= 256 && RING_SIZE <= 1 << SONDE_RTT_MOST_RING_BITS &&
                   !(RING_SIZE & (RING_SIZE - 1)),
               "SONDE_FIRMWARE_RING must be a power of 2 from 256 to 65536");
_Static_assert(STACKS >= SONDE_RTT_FIRST_TASK && STACKS <= SONDE_RTT_PHASES,
               "SONDE_FIRMWARE_TASKS must be from 0 to 124");
_Static_assert(SONDE_FIRMWARE_COUNTERS >= 1 && SONDE_FIRMWARE_COUNTERS <= SONDE_RTT_MOST_COUNTERS,
               "SONDE_FIRMWARE_COUNTERS must be from 1 to 255");

/* How a stack has changed while its events were dropped. */
struct drift {
    uint16_t returned;
    uint16_t entered;
};

enum {
    UNSENT_NAME = 1,
    UNSENT_STATE = 2,
};

/* The frames themselves are kept by the recorder. */
struct stack {
    const void *task;
    const char *name;
    uint32_t counted; /* a bit for each frame whose enter was only counted, innermost lowest */
    uint16_t beyond;  /* frames for which that had no room; they are timed */
    struct drift drift;
    uint8_t state;
    uint8_t unsent;
};

/* It starts all zero for each recording. Bytes come first, where Armv6-M reaches them cheaply. */
struct session {
    bool drops_calls;
    bool drops_notes;
    bool is_paused;
    bool is_pause_unsent;
    uint8_t running;      /* an enum sonde_rtt_stack */
    uint8_t running_sent; /* as the recorder knows it */
    uint8_t counters_used;
    uint8_t counters_sent;
    uint8_t heat[HEAT_SLOTS];

    uint32_t head; /* ahead of the header's while a record is written */
    uint32_t round;
    uint32_t last_time;
    uint32_t last_function;
    uint32_t leaf; /* the function that was entered last, until any returns */
    uint32_t leaf_start;
    const void *task; /* that runs */
    struct port_clock clock;
    struct drift phases;
    struct stack stacks[STACKS];
};

struct sonde_rtt {
    volatile struct sonde_rtt_header header;
    struct sonde_rtt_counter counters[SONDE_FIRMWARE_COUNTERS];
    uint8_t ring[RING_SIZE];
};

struct sonde_rtt sonde_rtt;
static struct session session;

#endif
