/* Samples of anything with a GDB stub, taken by stopping it, asking where it is, and going on. */
#ifndef SOURCES_GDB_GDB_H
#define SOURCES_GDB_GDB_H

#include "recording/capture.h"

extern const struct source gdb_source;

#endif
