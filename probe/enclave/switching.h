/*
 * Chooses the functions that are only counted, for an enclave of one thread that copies out, and
 * so has no recorder to do it. Its tables are the first two blocks of the private region.
 */
#ifndef SONDE_ENCLAVE_SWITCHING_H
#define SONDE_ENCLAVE_SWITCHING_H

#include "../core/thread.h"

struct sonde_switching {
    struct sonde_tally *tallies; /* null unless the enclave chooses for itself */
    size_t tally_mask;
    volatile uint64_t *sites;
    size_t counters; /* that have been given out */
    sonde_flag lock;

    uint32_t frequent_calls; /* 0 to keep tallies and switch nothing, as calibration needs */
    uint64_t short_ticks;
    uint64_t second; /* in ticks; 0 if unknown, and then calls of any age add up */
};

/* Makes an empty private region an adaptive one, before sonde_probe_attach(). */
SONDE_INTERNAL void sonde_switching_start(struct sonde_switching *switching, void *buffer,
                                          size_t size);

/* Follows each event of the thread. `code` and `key` are its function's. */
SONDE_INTERNAL void sonde_switching_note(struct sonde_switching *switching,
                                         struct sonde_thread *thread, unsigned kind, uint32_t code,
                                         uint64_t key);

/* Puts the counters' totals among the thread's events. Returns false if none had changed. */
SONDE_INTERNAL bool sonde_switching_report(struct sonde_thread *thread);

#endif
