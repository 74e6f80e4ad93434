/* Where, by a function's instructions, an interrupt that was held off would arrive. */
#ifndef SYMBOLS_UNMASKING_H
#define SYMBOLS_UNMASKING_H

#include "base/bytes.h"

/*
 * Appends those offsets up to `reach`, for code that starts at a function's first instruction.
 * `machine` is as in an ELF header. Finds none on other machines than x86, Arm and AArch64, nor on
 * x86 in a build without Zydis.
 */
void unmasking_find(unsigned machine, struct bytes code, size_t reach, id_list *offsets);

#endif
