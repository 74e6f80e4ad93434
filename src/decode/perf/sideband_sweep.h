/* For a live recording with no end: forgets the binaries and the JIT code that no longer run. */
#ifndef DECODE_PERF_SIDEBAND_SWEEP_H
#define DECODE_PERF_SIDEBAND_SWEEP_H

#include "decode/perf/sideband.h"

/* What a sweep has forgotten, so that other caches can do the same. */
struct sideband_sweep {
    struct map functions; /* a set of 1 + an id */
    image_list images;    /* these are still open, for the caller to close */
};

/*
 * Forgets each file that no process has mapped since the last sweep but one, with its module,
 * functions and image; and those of the `idle` functions that are JIT code. Probes keep ids in the
 * program's own memory, so a sideband that shares their symbolizer forgets only files that it never
 * opened. Any other must be the only user of the images that have been found.
 */
struct sideband_sweep sideband_sweep(struct sideband *sideband, const struct map *idle);

#endif
