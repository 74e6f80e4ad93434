/* The stubs of a procedure linkage table, which linkers leave unnamed. */
#ifndef SOURCES_PT_DECODE_STUBS_H
#define SOURCES_PT_DECODE_STUBS_H

#include "symbols/image.h"

/* Adds a symbol such as "puts@plt" for each, in an x86-64 image. Doing so again changes nothing. */
void pt_stubs_name(struct image *image);

#endif
