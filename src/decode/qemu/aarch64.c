/* AArch64. The section is C4.1 of the Arm Architecture Reference Manual. */
#include "decode/qemu/effect.h"

#define FRAME_POINTER 29
#define SP 31

static struct qemu_effect of_register_branch(uint32_t word)
{
    switch (effect_bits(word, 21, 3)) {
    case 0:
        return (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_JUMP};
    case 1:
        return (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_CALL};
    case 2:
        return (struct qemu_effect){FLOW_ENDS_IN_RETURN};
    default:
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
    }
}

/* Of an addition or a subtraction whose result is the stack pointer. */
static struct qemu_effect of_sum(uint32_t word, bool is_known, int64_t amount)
{
    unsigned source = effect_bits(word, 5, 5);

    if (source != SP)
        return (struct qemu_effect){.stack =
                                        source == FRAME_POINTER ? STACK_RESTORED : STACK_LOADED};
    if (!is_known)
        return (struct qemu_effect){.stack = STACK_BY_UNKNOWN};
    return (struct qemu_effect){.growth = word & 1U << 30 ? amount : -amount};
}

static struct qemu_effect of_stack(uint32_t word, const struct qemu_context *context)
{
    bool is_vector = word & 1U << 26;
    bool is_on_stack = effect_bits(word, 5, 5) == SP;

    if ((word & 0xbf80001f) == 0x9100001f)
        return of_sum(word, true, (int64_t)effect_bits(word, 10, 12) << (word & 1U << 22 ? 12 : 0));
    if ((word & 0xbfe0001f) == 0x8b20001f)
        return of_sum(word, context->is_constant[effect_bits(word, 16, 5)],
                      context->constants[effect_bits(word, 16, 5)] << effect_bits(word, 10, 3));

    /* An alignment, or SVE's ADDVL. */
    if ((word & 0xff80001f) == 0x9200001f || (word & 0xffa0f81f) == 0x0420501f)
        return (struct qemu_effect){.stack = STACK_BY_UNKNOWN};

    /* A pair of registers, or one, with the address written back. */
    if (is_on_stack && (word & 0x3a800000) == 0x28800000)
        return (struct qemu_effect){.growth = -effect_signed(word >> 15, 7) *
                                              (4 << (is_vector ? word >> 30 : word >> 31))};
    if (is_on_stack && (word & 0x3b200400) == 0x38000400)
        return (struct qemu_effect){.growth = -effect_signed(word >> 12, 9)};
    return (struct qemu_effect){0};
}

/* Follows MOVZ and MOVK, and forgets the register if anything else may write to it. */
static void note_constant(uint32_t word, struct qemu_context *context)
{
    unsigned destination = word & 0x1f;
    int64_t part = (int64_t)effect_bits(word, 5, 16) << (word & 1U << 21 ? 16 : 0);

    if ((word & 0x7fc00000) == 0x52800000) {
        context->is_constant[destination] = true;
        context->constants[destination] = part;
    } else if ((word & 0x7fe00000) == 0x72a00000) {
        context->constants[destination] = (context->constants[destination] & 0xffff) | part;
    } else {
        context->is_constant[destination] = false;
    }
}

struct qemu_effect qemu_effect_of_aarch64(struct bytes code, uint64_t address,
                                          struct qemu_context *context)
{
    uint32_t word = (uint32_t)bytes_fixed(&code, 4);

    if ((word & 0x7c000000) == 0x14000000)
        return effect_branch(word >> 31 ? FLOW_ENDS_IN_CALL : FLOW_ENDS_IN_JUMP, address,
                             4 * effect_signed(word, 26));
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
        return effect_branch(FLOW_ENDS_IN_CONDITION, address, 4 * effect_signed(word >> 5, 19));
    if ((word & 0x7e000000) == 0x36000000)
        return effect_branch(FLOW_ENDS_IN_CONDITION, address, 4 * effect_signed(word >> 5, 14));
    if (word >> 25 == 0x6b)
        return of_register_branch(word);
    if (word >> 24 == 0xd4)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL};

    struct qemu_effect effect = of_stack(word, context);
    note_constant(word, context);
    return effect;
}
