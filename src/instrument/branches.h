/*
 * Finds direct calls and jumps in little-endian x86, AArch64, Arm, Thumb and RISC-V code, without
 * decoding what lies between. So on x86 and Thumb it also finds bytes that only look like one.
 */
#ifndef INSTRUMENT_BRANCHES_H
#define INSTRUMENT_BRANCHES_H

#include "base/bytes.h"

/* A machine is as in an ELF header, or this. */
#define MACHINE_THUMB 0x10000U

#define LONGEST_BRANCH 8

struct direct_branch {
    uint64_t address;
    uint64_t target;
    size_t size; /* 0 before the first search */
    bool is_call;
};

/* Moves on to the next branch in the code, which lies at `address`. False if there is none. */
bool branch_find_next(unsigned machine, struct bytes code, uint64_t address,
                      struct direct_branch *branch);

/*
 * Rewrites a branch's bytes to act as if its target returned at once: a call becomes a no-op, and
 * a jump a return. False if that cannot be done in its place.
 */
bool branch_cancel(unsigned machine, const struct direct_branch *branch, uint8_t *code);

#endif
