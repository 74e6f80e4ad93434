/* One processor's AUX area, into which it writes packets. See "AUX" in perf_event_open(2). */
#ifndef CAPTURE_PT_AUX_H
#define CAPTURE_PT_AUX_H

#include "base/bytes.h"
#include "model/stream.h"

#include <linux/perf_event.h>

struct pt_aux {
    uint32_t cpu;
    size_t size; /* a power of two */
    bool overwrites;
    struct perf_event_mmap_page *control;
    const uint8_t *data;

    uint64_t taken;
    uint32_t losses;
    bool ends_in_loss;       /* which no saved bytes tell of, as none have come since */
    VECTOR(uint64_t) breaks; /* where the kernel has said that it ran out of room */
    uint64_t fingerprint;    /* of the last bytes that were taken from a ring */

    uint64_t scanned; /* for a TraceStop packet */
    uint64_t scanned_fingerprint;
    byte_buffer unparsed; /* of what was scanned: from the last PSB on */
};

/* Takes note of a PERF_RECORD_AUX that says the trace was truncated at this position. */
void pt_aux_note_break(struct pt_aux *aux, uint64_t position);

/* How far it has been written. Read this before the records that tell of breaks. */
uint64_t pt_aux_head(const struct pt_aux *aux);

/* Whether what is new since the last call says that a stop range was entered. Ask before draining.
 */
bool pt_aux_has_stopped(struct pt_aux *aux);

/* Saves what is new, up to `head`. A ring must be still meanwhile. */
bool pt_aux_drain(struct pt_aux *aux, uint64_t head, struct sink *sink, struct error *error);

void pt_aux_free(struct pt_aux *aux);

#endif
