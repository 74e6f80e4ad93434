/* RISC-V. The tables are those of the unprivileged manual: the opcode map, and the C extension's.
 */
#include "decode/qemu/effect.h"

#define RA 1
#define SP 2
#define ALTERNATE_LINK 5
#define FRAME_POINTER 8

#define MRET 0x30200073
#define SRET 0x10200073
#define MNRET 0x70200073

enum riscv_opcode {
    RISCV_LOAD = 0x03,
    RISCV_IMMEDIATE = 0x13,
    RISCV_AUIPC = 0x17,
    RISCV_IMMEDIATE_32 = 0x1b,
    RISCV_REGISTERS = 0x33,
    RISCV_LUI = 0x37,
    RISCV_BRANCH = 0x63,
    RISCV_JALR = 0x67,
    RISCV_JAL = 0x6f,
    RISCV_SYSTEM = 0x73,
};

/* Moves `count` bits from one place in a word to another. */
static uint32_t moved(uint32_t word, unsigned from, unsigned count, unsigned to)
{
    return effect_bits(word, from, count) << to;
}

static struct qemu_effect jump_through(unsigned link, unsigned base)
{
    if (link)
        return (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_CALL};
    return (struct qemu_effect){base == RA || base == ALTERNATE_LINK ? FLOW_ENDS_IN_RETURN
                                                                     : FLOW_ENDS_IN_INDIRECT_JUMP};
}

static struct qemu_effect stack_set_from(unsigned source)
{
    return (struct qemu_effect){.stack = source == SP              ? STACK_BY_UNKNOWN
                                         : source == FRAME_POINTER ? STACK_RESTORED
                                                                   : STACK_LOADED};
}

static struct qemu_effect set_constant(struct qemu_context *context, unsigned destination,
                                       int64_t value)
{
    context->is_constant[destination] = true;
    context->constants[destination] = value;
    return destination == SP ? stack_set_from(0) : (struct qemu_effect){0};
}

/* For any instruction that gives a register some other value. */
static struct qemu_effect overwrite(struct qemu_context *context, unsigned destination,
                                    unsigned source)
{
    context->is_constant[destination] = false;
    return destination == SP ? stack_set_from(source) : (struct qemu_effect){0};
}

static struct qemu_effect add_constant(struct qemu_context *context, unsigned destination,
                                       unsigned source, int64_t amount)
{
    if (destination == SP && source == SP)
        return (struct qemu_effect){.growth = -amount};
    if (destination != SP && context->is_constant[source])
        return set_constant(context, destination, context->constants[source] + amount);
    return overwrite(context, destination, source);
}

static struct qemu_effect add_register(struct qemu_context *context, unsigned destination,
                                       unsigned source, unsigned other, int sign)
{
    if (destination == SP && context->is_constant[other])
        return add_constant(context, destination, source, sign * context->constants[other]);
    return overwrite(context, destination, source);
}

static struct qemu_effect of_quadrant_1(uint32_t half, uint64_t address,
                                        struct qemu_context *context)
{
    unsigned destination = effect_bits(half, 7, 5);
    int64_t small = effect_signed(moved(half, 12, 1, 5) | moved(half, 2, 5, 0), 6);
    int64_t far =
        effect_signed(moved(half, 12, 1, 11) | moved(half, 11, 1, 4) | moved(half, 9, 2, 8) |
                          moved(half, 8, 1, 10) | moved(half, 7, 1, 6) | moved(half, 6, 1, 7) |
                          moved(half, 3, 3, 1) | moved(half, 2, 1, 5),
                      12);

    switch (half >> 13) {
    case 0:
        return add_constant(context, destination, destination, small);
    case 1:
        return context->is_wide ? add_constant(context, destination, destination, small)
                                : effect_branch(FLOW_ENDS_IN_CALL, address, far);
    case 2:
        return overwrite(context, destination, 0);
    case 3:
        if (destination != SP)
            return set_constant(context, destination, small * 4096);
        return add_constant(context, SP, SP,
                            effect_signed(moved(half, 12, 1, 9) | moved(half, 6, 1, 4) |
                                              moved(half, 5, 1, 6) | moved(half, 3, 2, 7) |
                                              moved(half, 2, 1, 5),
                                          10));
    case 4:
        return overwrite(context, 8 + (destination & 7), 0);
    case 5:
        return effect_branch(FLOW_ENDS_IN_JUMP, address, far);
    default:
        return effect_branch(FLOW_ENDS_IN_CONDITION, address,
                             effect_signed(moved(half, 12, 1, 8) | moved(half, 10, 2, 3) |
                                               moved(half, 5, 2, 6) | moved(half, 3, 2, 1) |
                                               moved(half, 2, 1, 5),
                                           9));
    }
}

static struct qemu_effect of_quadrant_2(uint32_t half, struct qemu_context *context)
{
    unsigned destination = effect_bits(half, 7, 5);
    unsigned source = effect_bits(half, 2, 5);
    bool is_second_form = half & 0x1000;

    if (half >> 13 == 0 || half >> 13 == 2 || (half >> 13 == 3 && context->is_wide))
        return overwrite(context, destination, 0);
    if (half >> 13 != 4)
        return (struct qemu_effect){0};
    if (source)
        return is_second_form ? add_register(context, destination, destination, source, 1)
                              : overwrite(context, destination, source);
    return destination ? jump_through(is_second_form, destination)
                       : (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL};
}

static struct qemu_effect of_word(uint32_t word, uint64_t address, struct qemu_context *context)
{
    unsigned destination = effect_bits(word, 7, 5);
    unsigned function = effect_bits(word, 12, 3);
    unsigned source = effect_bits(word, 15, 5);

    switch (word & 0x7f) {
    case RISCV_JAL:
        return effect_branch(destination ? FLOW_ENDS_IN_CALL : FLOW_ENDS_IN_JUMP, address,
                             effect_signed(moved(word, 31, 1, 20) | moved(word, 21, 10, 1) |
                                               moved(word, 20, 1, 11) | moved(word, 12, 8, 12),
                                           21));
    case RISCV_JALR:
        return jump_through(destination == RA || destination == ALTERNATE_LINK, source);
    case RISCV_BRANCH:
        return effect_branch(FLOW_ENDS_IN_CONDITION, address,
                             effect_signed(moved(word, 31, 1, 12) | moved(word, 25, 6, 5) |
                                               moved(word, 8, 4, 1) | moved(word, 7, 1, 11),
                                           13));
    case RISCV_SYSTEM:
        if (word == MRET || word == SRET || word == MNRET)
            return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
        return (word & ~(1U << 20)) == RISCV_SYSTEM ? (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL}
                                                    : overwrite(context, destination, 0);
    case RISCV_LUI:
        return set_constant(context, destination, effect_signed(word & 0xfffff000, 32));
    case RISCV_IMMEDIATE:
    case RISCV_IMMEDIATE_32:
        return function ? overwrite(context, destination, source)
                        : add_constant(context, destination, source, effect_signed(word >> 20, 12));
    case RISCV_REGISTERS:
        return function || word & 0xbe000000
                   ? overwrite(context, destination, source)
                   : add_register(context, destination, source, effect_bits(word, 20, 5),
                                  word & 1U << 30 ? -1 : 1);
    case RISCV_LOAD:
    case RISCV_AUIPC:
        return overwrite(context, destination, 0);
    default:
        return (struct qemu_effect){0};
    }
}

struct qemu_effect qemu_effect_of_riscv(struct bytes code, uint64_t address,
                                        struct qemu_context *context)
{
    uint32_t word = (uint32_t)bytes_fixed(&code, MIN(bytes_left(&code), 4));
    struct qemu_effect effect = (word & 3) == 3   ? of_word(word, address, context)
                                : (word & 3) == 2 ? of_quadrant_2(word & 0xffff, context)
                                : (word & 3) == 1
                                    ? of_quadrant_1(word & 0xffff, address, context)
                                    : overwrite(context, 8 + effect_bits(word, 2, 3), 0);

    effect.target &= context->is_wide ? UINT64_MAX : UINT32_MAX;
    return effect;
}
