/* A text file of sampled addresses, one in hexadecimal on each line. See docs/mach.md. */
#ifndef DECODE_ADDRESSES_ADDRESSES_H
#define DECODE_ADDRESSES_ADDRESSES_H

#include "decode/format.h"

extern const struct format addresses_format;

#endif
