/* TEE-perf's logs. */
#ifndef SOURCES_TEEPERF_TEEPERF_H
#define SOURCES_TEEPERF_TEEPERF_H

#include "recording/format.h"

extern const struct format teeperf_format;

#endif
