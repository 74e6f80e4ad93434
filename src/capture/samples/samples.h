/* The `samples` source: user and kernel stacks, from perf_event. */
#ifndef CAPTURE_SAMPLES_SAMPLES_H
#define CAPTURE_SAMPLES_SAMPLES_H

#include "capture/source.h"

extern const struct source samples_source;

#endif
