/* The `calls` source: every function entry and return, from probes that are compiled in. */
#ifndef CAPTURE_CALLS_CALLS_H
#define CAPTURE_CALLS_CALLS_H

#include "capture/source.h"

#define CALLS_BUFFER_DIRECTORY "/dev/shm"
#define CALLS_BUFFER_SIZE (8U << 20)

void calls_diagnose(finding_list *findings);

#endif
