/*
 * sonde's own recordings, with any missing names filled in from binaries that can be found. One
 * that holds raw bytes goes to its source's decoder.
 */
#ifndef INPUT_NATIVE_H
#define INPUT_NATIVE_H

#include "decode/format.h"

extern const struct format native_format;

#endif
