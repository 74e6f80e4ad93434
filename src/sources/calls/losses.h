/* Why probes are losing events, and what would help. */
#ifndef SOURCES_CALLS_LOSSES_H
#define SOURCES_CALLS_LOSSES_H

#include "sources/calls/drain.h"

/* Sets the cause and remedy that the drain's context gives to the next loss. */
void losses_explain(struct drain *drain);

#endif
