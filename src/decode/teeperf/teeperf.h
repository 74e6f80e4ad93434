/* TEE-perf's logs. */
#ifndef DECODE_TEEPERF_TEEPERF_H
#define DECODE_TEEPERF_TEEPERF_H

#include "decode/format.h"

extern const struct format teeperf_format;

#endif
