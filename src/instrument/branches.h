/*
 * Finds direct calls and jumps in x86-64 and AArch64 code, without decoding what lies between. So
 * on x86-64 it also finds bytes that only look like one.
 */
#ifndef INSTRUMENT_BRANCHES_H
#define INSTRUMENT_BRANCHES_H

#include "base/bytes.h"

struct direct_branch {
    uint64_t address;
    uint64_t target;
    size_t size; /* 0 before the first search */
    bool is_call;
};

/* Moves on to the next branch in the code, which lies at `address`. False if there is none. */
bool branch_find_next(unsigned machine, struct bytes code, uint64_t address,
                      struct direct_branch *branch);

#endif
