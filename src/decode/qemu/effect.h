/* What one instruction does to the flow of control and to the stack pointer. */
#ifndef DECODE_QEMU_EFFECT_H
#define DECODE_QEMU_EFFECT_H

#include "base/bytes.h"
#include "decode/flow/moves.h"

enum qemu_stack_effect {
    STACK_BY_CONSTANT, /* or not at all */
    STACK_BY_UNKNOWN,  /* by a register's value, or to align it */
    STACK_RESTORED,    /* from a frame pointer */
    STACK_LOADED,      /* from anywhere else */
};

/* All zero is that of an ordinary instruction. */
struct qemu_effect {
    enum flow_ending ending;
    bool is_conditional;
    uint64_t target;
    enum qemu_stack_effect stack;
    int64_t growth; /* of the stack, in bytes */
    bool forges_return;
};

/* What earlier instructions of a block mean for the next. It starts all zero, but for `is_wide`. */
struct qemu_context {
    bool is_wide;         /* the code is of 64 bits */
    unsigned conditional; /* Thumb: how many more instructions an IT covers */
    bool has_set_link;    /* Arm: the last one put a return address in the link register */

    /* Large frames are made with a constant in a register. */
    bool is_constant[32];
    int64_t constants[32];
};

/* `code` is exactly one instruction. */
typedef struct qemu_effect effect_reader(struct bytes code, uint64_t address,
                                         struct qemu_context *context);

effect_reader qemu_effect_of_thumb;
effect_reader qemu_effect_of_arm;
effect_reader qemu_effect_of_aarch64;
effect_reader qemu_effect_of_riscv;
effect_reader qemu_effect_of_x86;

static inline uint32_t effect_bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

/* The lowest `count` bits, as a signed number. */
static inline int64_t effect_signed(uint64_t value, unsigned count)
{
    return (int64_t)(value << (64 - count)) >> (64 - count);
}

static inline struct qemu_effect effect_branch(enum flow_ending ending, uint64_t base,
                                               int64_t distance)
{
    return (struct qemu_effect){.ending = ending, .target = base + (uint64_t)distance};
}

#endif
