/* The `pt` source: every branch, from Intel Processor Trace. */
#ifndef CAPTURE_PT_PT_H
#define CAPTURE_PT_PT_H

#include "capture/source.h"

extern const struct source pt_source;

#endif
