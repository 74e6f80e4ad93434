/* What DWARF says of a parameter's type, or of a function's result. */
#ifndef SYMBOLS_SIGNATURES_DWARF_TYPES_H
#define SYMBOLS_SIGNATURES_DWARF_TYPES_H

#include "symbols/signatures/convention.h"

#include <elfutils/libdw.h>

/* `owner` is the parameter or the function. */
struct type_shape dwarf_types_shape(Dwarf_Die *owner);

/* With no name and no storage. Its form is VALUE_UNKNOWN if it is of no type that is shown. */
struct parameter dwarf_types_parameter(Dwarf_Die *owner);

/* An attribute's number, also by way of an abstract origin or a declaration; or 0. */
uint64_t dwarf_types_number(Dwarf_Die *die, unsigned name);
bool dwarf_types_flag(Dwarf_Die *die, unsigned name);

#endif
