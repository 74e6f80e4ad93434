/* A row of an unwinding table, in a form that is small and simple enough for a BPF program. */
#ifndef SYMBOLS_UNWIND_ROW_H
#define SYMBOLS_UNWIND_ROW_H

#include <stdint.h>

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum frame_base {
    BASE_UNDESCRIBED, /* no table covers the address, so there may be a frame pointer */
    BASE_STACK_POINTER,
    BASE_FRAME_POINTER,
    BASE_LINKAGE_STUB, /* in an x86-64 PLT, where it depends on the place in the stub */
    BASE_OUTERMOST,
    BASE_COMPLEX, /* it takes other registers, or an expression: see unwind.h */
};

/* Where the return address is. The frame pointer is in the slot, unless that is 0 or taken. */
enum return_place {
    RETURN_IN_REGISTER,
    RETURN_BELOW_CFA,
    RETURN_ABOVE_SLOT,
    RETURN_IN_SLOT,
};

#define ROW_WORD 8
#define ROW_OFFSET_BITS 14
#define ROW_SLOT_BITS 13

struct frame_rule {
    uint32_t base : 3;
    uint32_t return_place : 2;
    uint32_t offset : ROW_OFFSET_BITS; /* of the CFA from the base, in words */
    uint32_t slot : ROW_SLOT_BITS;     /* in words below the CFA */
};

/* It holds up to the next row's address. */
struct unwind_row {
    uint32_t address; /* as linked */
    struct frame_rule rule;
};

#endif
