/*
 * A thread that empties the rings while the recorder cannot: when it is reading a large binary's
 * symbols, or is one of many threads that want a processor.
 */
#ifndef CAPTURE_PERF_EVENT_RING_KEEPER_H
#define CAPTURE_PERF_EVENT_RING_KEEPER_H

#include "capture/perf_event/rings.h"

struct ring_keeper;

/* Null if there can be no thread. Both arguments must outlive it. */
struct ring_keeper *ring_keeper_start(struct perf_rings *rings,
                                      const struct perf_event_attr *attributes);

/* Takes the place of perf_rings_drain(), and adds what the thread has kept. */
void ring_keeper_drain(struct ring_keeper *keeper, struct perf_order *order);

void ring_keeper_stop(struct ring_keeper *keeper);

#endif
