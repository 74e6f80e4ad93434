/* Samples of anything with a GDB stub, taken by stopping it, asking where it is, and going on. */
#ifndef CAPTURE_GDB_GDB_H
#define CAPTURE_GDB_GDB_H

#include "capture/source.h"

extern const struct source gdb_source;

#endif
