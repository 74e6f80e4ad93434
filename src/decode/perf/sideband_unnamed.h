/* Tells the user how to get names, when many samples lie in code that has none. */
#ifndef DECODE_PERF_SIDEBAND_UNNAMED_H
#define DECODE_PERF_SIDEBAND_UNNAMED_H

#include "decode/perf/sideband.h"

/* `samples` counts, by function, those whose innermost frame had no name when they were taken. */
void sideband_warn_of_unnamed(const struct sideband *sideband, const struct map *samples,
                              uint64_t total);

#endif
