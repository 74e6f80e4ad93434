/*
 * sonde's own recordings, with any missing names filled in from binaries that can be found. One
 * that holds raw bytes goes to its source's decoder.
 */
#ifndef DECODE_NATIVE_NATIVE_H
#define DECODE_NATIVE_NATIVE_H

#include "decode/format.h"

extern const struct format native_format;

#endif
