/* Cortex-M firmware, by the samples, exceptions and text on its SWO pin. See docs/swo.md. */
#ifndef CAPTURE_SWO_SWO_H
#define CAPTURE_SWO_SWO_H

#include "capture/source.h"

extern const struct source swo_source;

#endif
