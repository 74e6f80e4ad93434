/* The `calls` source: every function entry and return, from probes that are compiled in. */
#ifndef SOURCES_CALLS_CALLS_H
#define SOURCES_CALLS_CALLS_H

#include "recording/capture.h"

#define CALLS_BUFFER_DIRECTORY "/dev/shm"
#define CALLS_BUFFER_SIZE (8U << 20)

extern const struct source calls_source;

void calls_diagnose(finding_list *findings);

#endif
