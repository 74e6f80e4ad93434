/*
 * Functions' signatures from DWARF. A value is placed by the calling convention where the function
 * surely follows that, and otherwise by its location at the function's first instruction.
 */
#ifndef SYMBOLS_SIGNATURES_DWARF_SIGNATURES_H
#define SYMBOLS_SIGNATURES_DWARF_SIGNATURES_H

#include "symbols/image.h"
#include "symbols/signatures/signature.h"

struct dwarf_signatures;

/* Null if the image, which must outlive it, has no debug information. */
struct dwarf_signatures *dwarf_signatures_open(const struct image *image);

/* Of the function that starts at this address; or null. */
struct signature *dwarf_signatures_find(struct dwarf_signatures *signatures, uint64_t address);

void dwarf_signatures_close(struct dwarf_signatures *signatures);

#endif
