/* `--poll`: PC samples through the debug port, for a board with no SWO pin. */
#ifndef CAPTURE_SWO_POLLER_H
#define CAPTURE_SWO_POLLER_H

#include "capture/openocd/cortex_m.h"

/* All zero is one that has not begun. */
struct poller {
    bool has_been_blind;
    bool must_halt; /* the core has no DWT_PCSR */
};

/*
 * Appends a few samples, as the packets that the chip would have sent. If the core had to be halted
 * it is left so, as it may have come to a breakpoint.
 */
bool poller_sample(struct poller *poller, struct cortex_m *core, byte_buffer *packets,
                   struct error *error);

#endif
