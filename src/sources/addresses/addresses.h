/* A text file of sampled addresses, one in hexadecimal on each line. See docs/mach.md. */
#ifndef SOURCES_ADDRESSES_ADDRESSES_H
#define SOURCES_ADDRESSES_ADDRESSES_H

#include "recording/format.h"

extern const struct format addresses_format;

#endif
