/* The stubs of a procedure linkage table, which linkers leave unnamed. */
#ifndef SYMBOLS_STUBS_H
#define SYMBOLS_STUBS_H

#include "symbols/image.h"

/* Adds a symbol such as "puts@plt" for each, on x86-64 and AArch64. A second call adds none. */
void stubs_name(struct image *image);

/* The same, as "puts". */
void stubs_name_as_targets(struct image *image);

#endif
