/* User and kernel stacks from perf_event: live, or as perf and others store them. */
#ifndef CAPTURE_SAMPLES_SAMPLES_H
#define CAPTURE_SAMPLES_SAMPLES_H

#include "capture/source.h"
#include "decode/format.h"

extern const struct source samples_source;
extern const struct format perf_data_format;

/* What --perf-event names in that format's settings; or null. */
const char *perf_data_wanted_event(const void *settings);

#endif
