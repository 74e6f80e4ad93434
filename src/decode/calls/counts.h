/*
 * Turns one thread's counters into a track of counts. Their totals come in two ways: in the
 * thread's own records, where a stretch ends, and as the recorder reads them in between. Either
 * way, what is new was counted since the one before, and bears that one's time.
 */
#ifndef DECODE_CALLS_COUNTS_H
#define DECODE_CALLS_COUNTS_H

#include "decode/calls/counted_sites.h"
#include "model/batcher.h"

/* What the recorder did at the moment of a reading. */
enum reading_cause {
    READING_ROUTINE,
    READING_PAUSE,
    READING_RESUME,
};

typedef VECTOR(uint64_t) total_list;

struct counts_reading {
    uint64_t time;
    enum reading_cause cause;
    total_list totals; /* by counter */
};

struct counted_calls {
    uint64_t time;
    uint32_t function;
    uint64_t calls;
};

/* All zero is a thread that has counted nothing. */
struct counts {
    unsigned width; /* of a counter, in bits; 0 until its first stretch */
    bool is_paused;
    uint64_t since;
    total_list known; /* by counter */

    VECTOR(struct counts_reading) readings; /* until the thread's records have caught up */
    VECTOR(struct counted_calls) found;     /* until they are delivered */
    bool has_track;
    uint32_t track;
};

/* Takes over the reading's totals. */
void counts_add_reading(struct counts *counts, struct counts_reading reading);

/* Takes in the readings up to a time, by which all of the thread's records have been taken. */
void counts_settle(struct counts *counts, const struct counted_sites *sites, uint64_t time);

/* These take the fields of SONDE_RECORD_TOTALS and of SONDE_RECORD_STRETCH. */
void counts_take_totals(struct counts *counts, const struct counted_sites *sites, uint64_t time,
                        const uint64_t *fields, size_t count);
void counts_take_stretch(struct counts *counts, const struct counted_sites *sites, uint64_t time,
                         const uint64_t *fields);

/* Gives what has been found to a sink, on a track of the same thread as `calls_track`. */
bool counts_deliver(struct counts *counts, const struct counted_sites *sites, uint32_t calls_track,
                    bool is_last, struct batcher *output, struct error *error);

void counts_free(struct counts *counts);

#endif
