/* The samples in a perf.data file. */
#ifndef DECODE_PERF_PERF_DATA_H
#define DECODE_PERF_PERF_DATA_H

#include "decode/format.h"

extern const struct format perf_data_format;

#endif
