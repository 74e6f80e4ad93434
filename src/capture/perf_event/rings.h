/* The rings that the kernel writes records to: one for each processor, shared by several events. */
#ifndef CAPTURE_PERF_EVENT_RINGS_H
#define CAPTURE_PERF_EVENT_RINGS_H

#include "capture/perf_event/events.h"
#include "decode/perf/order.h"

struct perf_ring {
    int descriptor; /* of the first event on this processor, which owns any AUX area */
    uint32_t cpu;
    struct perf_event_mmap_page *control;
    size_t size; /* of the data, which follows that page */
};

/* All zero has no rings. */
struct perf_rings {
    VECTOR(struct perf_ring) rings;
    int wakeup; /* readable when a ring passes its first event's watermark, or a thread ends */
    byte_buffer unwrapped;
};

/*
 * Sends an event's records to the rings. The first event maps them: of `size` bytes rounded up to
 * a power of two, or of as much of that as may be locked. All events must use the same clock.
 */
bool perf_rings_attach(struct perf_rings *rings, const perf_event *event, size_t size,
                       struct error *error);

/* Moves all that the rings hold. The attributes, which say how to read it, must outlive `order`. */
void perf_rings_drain(struct perf_rings *rings, const struct perf_event_attr *attributes,
                      struct perf_order *order);

void perf_rings_free(struct perf_rings *rings);

#endif
