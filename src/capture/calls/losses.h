/* Why probes are losing events, and what would help. */
#ifndef CAPTURE_CALLS_LOSSES_H
#define CAPTURE_CALLS_LOSSES_H

#include "capture/calls/drain.h"

/* Sets the cause and remedy that the drain's context gives to the next loss. */
void losses_explain(struct drain *drain);

#endif
