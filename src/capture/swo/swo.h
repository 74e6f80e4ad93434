/* Cortex-M firmware, by the samples, exceptions and text on its SWO pin. See docs/swo.md. */
#ifndef CAPTURE_SWO_SWO_H
#define CAPTURE_SWO_SWO_H

#include "capture/source.h"
#include "decode/format.h"

extern const struct source swo_source;

/* The pin's bytes as another tool saved them. They have no magic number, so try it last. */
extern const struct format swo_format;

#endif
