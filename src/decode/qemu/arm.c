/* Thumb and Arm. The sections are those of the Armv7-A Architecture Reference Manual. */
#include "decode/qemu/effect.h"

#define THUMB_FRAME_POINTER 7
#define ARM_FRAME_POINTER 11
#define SP 13
#define LR 14
#define PC 15

#define ALWAYS 0xe
#define MOV_LR_PC 0x01a0e00f

static uint32_t rotate_right(uint32_t value, unsigned count)
{
    return count ? value >> count | value << (32 - count) : value;
}

static struct qemu_effect growing(int64_t bytes)
{
    return (struct qemu_effect){.growth = bytes};
}

static struct qemu_effect stack_set_from(unsigned source)
{
    bool is_frame_pointer = source == THUMB_FRAME_POINTER || source == ARM_FRAME_POINTER;

    return (struct qemu_effect){.stack = source == SP       ? STACK_BY_UNKNOWN
                                         : is_frame_pointer ? STACK_RESTORED
                                                            : STACK_LOADED};
}

static struct qemu_effect jump_through(bool is_return)
{
    return (struct qemu_effect){is_return ? FLOW_ENDS_IN_RETURN : FLOW_ENDS_IN_INDIRECT_JUMP};
}

/* A load or store of several registers, which both encodings lay out alike. */
static struct qemu_effect of_multiple(uint32_t word)
{
    bool is_load = word & 1U << 20;
    bool is_on_stack = effect_bits(word, 16, 4) == SP;
    int64_t size = 4 * (int64_t)__builtin_popcount(word & 0xffff);

    if (is_load && word & 1U << PC)
        return jump_through(is_on_stack || word & 1U << SP);
    if (is_load && word & 1U << SP)
        return (struct qemu_effect){.stack = STACK_LOADED};
    return growing(is_on_stack && word & 1U << 21 ? (word & 1U << 23 ? -size : size) : 0);
}

/* VPUSH and VPOP, likewise. */
static struct qemu_effect of_coprocessor(uint32_t word)
{
    int64_t size = 4 * (int64_t)(word & 0xff);

    return growing((word & 0x0e2f0000) == 0x0c2d0000 ? (word & 1U << 23 ? -size : size) : 0);
}

/* A6.2. */
static struct qemu_effect of_narrow(uint32_t half, uint64_t address, struct qemu_context *context)
{
    unsigned source = effect_bits(half, 3, 4);
    unsigned destination = (half & 7) | (half >> 4 & 8);

    if (half >> 8 == 0xdf || half >> 8 == 0xde || half >> 8 == 0xbe)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL};
    if (half >> 12 == 0xd)
        return effect_branch(FLOW_ENDS_IN_CONDITION, address + 4, 2 * effect_signed(half, 8));
    if (half >> 11 == 0x1c)
        return effect_branch(FLOW_ENDS_IN_JUMP, address + 4, 2 * effect_signed(half, 11));
    if ((half & 0xf500) == 0xb100)
        return effect_branch(FLOW_ENDS_IN_CONDITION, address + 4,
                             effect_bits(half, 9, 1) << 6 | effect_bits(half, 3, 5) << 1);
    if (half >> 8 == 0x47)
        return half & 0x80 ? (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_CALL}
                           : jump_through(source == LR);
    if ((half & 0xfd00) == 0x4400 && destination == PC)
        return jump_through(half >> 8 == 0x46 && source == LR);
    if ((half & 0xfd00) == 0x4400 && destination == SP)
        return stack_set_from(half >> 8 == 0x46 ? source : SP);
    if (half >> 8 == 0xbd)
        return jump_through(true);
    if ((half & 0xf600) == 0xb400)
        return growing((half & 0x800 ? -4 : 4) * (int64_t)__builtin_popcount(half & 0x1ff));
    if (half >> 8 == 0xb0)
        return growing((half & 0x80 ? 4 : -4) * (int64_t)(half & 0x7f));

    if (half >> 8 == 0xbf && half & 0xf)
        context->conditional = 4 - (unsigned)__builtin_ctz(half);
    return (struct qemu_effect){0};
}

/* A6.3.4. */
static struct qemu_effect of_wide_control(uint32_t word, uint64_t address)
{
    uint32_t sign = effect_bits(word, 26, 1);
    uint32_t first = effect_bits(word, 13, 1);
    uint32_t second = effect_bits(word, 11, 1);
    uint32_t low = effect_bits(word, 0, 11) << 1;

    if (word & 0x5000) {
        int64_t distance =
            effect_signed(sign << 24 | (first == sign) << 23 | (second == sign) << 22 |
                              effect_bits(word, 16, 10) << 12 | low,
                          25);
        return effect_branch(word & 0x4000 ? FLOW_ENDS_IN_CALL : FLOW_ENDS_IN_JUMP,
                             word & 0x1000 ? address + 4 : (address + 4) & ~UINT64_C(3), distance);
    }
    if (effect_bits(word, 23, 3) != 7)
        return effect_branch(FLOW_ENDS_IN_CONDITION, address + 4,
                             effect_signed(sign << 20 | second << 19 | first << 18 |
                                               effect_bits(word, 16, 6) << 12 | low,
                                           21));
    if (word >> 8 == 0xf3de8f)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
    return (struct qemu_effect){word >> 21 == 0x7bf ? FLOW_ENDS_IN_FAR_CALL : FLOW_ENDS_ANYWHERE};
}

/* A6.3.1 and A6.3.3, where the result goes to the stack pointer. */
static struct qemu_effect of_wide_immediate(uint32_t word)
{
    uint32_t plain = effect_bits(word, 26, 1) << 11 | effect_bits(word, 12, 3) << 8 | (word & 0xff);
    uint32_t modified = plain < 0x100 ? plain : rotate_right(0x80 | (plain & 0x7f), plain >> 7);
    unsigned operation = effect_bits(word, 21, 5);

    if (effect_bits(word, 16, 4) != SP)
        return stack_set_from(effect_bits(word, 16, 4));
    if (operation == 0x10 || operation == 0x15)
        return growing(operation == 0x15 ? plain : -(int64_t)plain);
    if ((operation == 0x08 || operation == 0x0d) && (plain < 0x100 || plain >= 0x400))
        return growing(operation == 0x0d ? modified : -(int64_t)modified);
    return stack_set_from(SP);
}

/* A6.3. The first halfword is the upper one. */
static struct qemu_effect of_wide(uint32_t word, uint64_t address)
{
    unsigned base = effect_bits(word, 16, 4);
    unsigned loaded = effect_bits(word, 12, 4);
    bool sets_stack = effect_bits(word, 8, 4) == SP;
    int64_t offset = word & 0xff;

    /* Armv8.1-M's loops. */
    if ((word & 0xff80f001) == 0xf000c001) {
        int64_t distance = effect_bits(word, 1, 10) << 2 | effect_bits(word, 11, 1) << 1;
        bool is_end = base == PC || !(word & 1U << 22);
        return effect_branch(FLOW_ENDS_IN_CONDITION, address + 4, is_end ? -distance : distance);
    }
    if ((word & 0xf800d001) == 0xf000c001)
        return (struct qemu_effect){0};

    if ((word & 0xf8008000) == 0xf0008000)
        return of_wide_control(word, address);
    if ((word & 0xf8008000) == 0xf0000000 && sets_stack)
        return of_wide_immediate(word);
    if (word >> 25 == 0x75 && sets_stack)
        return stack_set_from(base == PC ? word & 0xf : base);
    if ((word & 0xfff0ffe0) == 0xe8d0f000)
        return jump_through(false);
    if ((word & 0xffd00000) == 0xe8100000 || (word & 0xffd00000) == 0xe9900000)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
    if ((word & 0xfe400000) == 0xe8000000)
        return base == PC ? (struct qemu_effect){0} : of_multiple(word);
    if ((word & 0xfe6f0000) == 0xe86d0000)
        return growing(word & 1U << 23 ? -4 * offset : 4 * offset);
    if ((word & 0xff700000) == 0xf8500000 && loaded >= SP && loaded != LR)
        return loaded == PC ? jump_through(base == SP)
                            : (struct qemu_effect){.stack = STACK_LOADED};
    if ((word & 0xfe8f0900) == 0xf80d0900)
        return growing(word & 0x200 ? -offset : offset);
    return word >> 28 == 0xe ? of_coprocessor(word) : (struct qemu_effect){0};
}

static struct qemu_effect under_condition(struct qemu_effect effect, bool is_conditional)
{
    effect.is_conditional = is_conditional && effect.ending != FLOW_ENDS_ANYWHERE;
    if (is_conditional && effect.growth > 0)
        effect.stack = STACK_BY_UNKNOWN;
    if (is_conditional)
        effect.growth = 0;
    effect.target &= UINT32_MAX;
    return effect;
}

struct qemu_effect qemu_effect_of_thumb(struct bytes code, uint64_t address,
                                        struct qemu_context *context)
{
    bool is_covered = context->conditional > 0;
    uint32_t first = (uint32_t)bytes_fixed(&code, 2);

    context->conditional -= is_covered;
    struct qemu_effect effect =
        bytes_left(&code) ? of_wide(first << 16 | (uint32_t)bytes_fixed(&code, 2), address)
                          : of_narrow(first, address, context);

    return under_condition(effect, is_covered);
}

/* A5.2. */
static struct qemu_effect of_arm_data(uint32_t word)
{
    unsigned operation = effect_bits(word, 21, 4);
    unsigned destination = effect_bits(word, 12, 4);
    bool is_immediate = word & 1U << 25;
    bool is_move = operation == 0xd;
    unsigned source = is_move && !is_immediate ? word & 0xf : effect_bits(word, 16, 4);
    int64_t amount = rotate_right(word & 0xff, 2 * effect_bits(word, 8, 4));

    if (operation >> 2 == 2)
        return (struct qemu_effect){0};
    if (destination == PC && word & 1U << 20)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
    if (destination == PC)
        return jump_through(is_move && source == LR);
    if (destination != SP)
        return (struct qemu_effect){0};
    if (source == SP && is_immediate && (operation == 2 || operation == 4))
        return growing(operation == 2 ? amount : -amount);
    return stack_set_from(source);
}

/* A5.3, and the doubleword transfers of A5.2.8. */
static struct qemu_effect of_arm_single(uint32_t word, bool is_immediate, int64_t offset)
{
    bool is_on_stack = effect_bits(word, 16, 4) == SP;
    bool writes_back = !(word & 1U << 24) || word & 1U << 21;

    if ((word & 0x0c50f000) == 0x0410f000)
        return jump_through(is_on_stack);
    if ((word & 0x0c50f000) == 0x0410d000)
        return (struct qemu_effect){.stack = STACK_LOADED};
    if (!is_on_stack || !writes_back)
        return (struct qemu_effect){0};
    return is_immediate ? growing(word & 1U << 23 ? -offset : offset) : stack_set_from(SP);
}

/* A5.1. */
static struct qemu_effect of_arm_word(uint32_t word, uint64_t address)
{
    unsigned group = effect_bits(word, 25, 3);
    int64_t distance = 4 * effect_signed(word, 24);

    if (word >> 28 == 0xf && group == 5)
        return effect_branch(FLOW_ENDS_IN_CALL, address + 8, distance + (word >> 23 & 2));
    if (word >> 28 == 0xf)
        return (struct qemu_effect){(word & 0x0e500000) == 0x08100000 ? FLOW_ENDS_IN_FAR_RETURN
                                                                      : FLOW_ENDS_ANYWHERE};
    if (group == 5)
        return effect_branch(word & 1U << 24 ? FLOW_ENDS_IN_CALL : FLOW_ENDS_IN_JUMP, address + 8,
                             distance);
    if (effect_bits(word, 24, 4) == 0xf || (word & 0x0f9000f0) == 0x01000070)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL};
    if ((word & 0x0fffffd0) == 0x012fff10)
        return word & 0x20 ? (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_CALL}
                           : jump_through((word & 0xf) == LR);
    if ((word & 0x0fffffff) == 0x0160006e || (word & 0x0e508000) == 0x08508000)
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};

    if (group == 0 && (word & 0x90) == 0x90)
        return word & 0x60 ? of_arm_single(word, word & 1U << 22, (word >> 4 & 0xf0) | (word & 0xf))
                           : (struct qemu_effect){0};
    if (group < 2)
        return of_arm_data(word);
    if (group == 2 || (group == 3 && !(word & 0x10)))
        return of_arm_single(word, group == 2, word & 0xfff);
    return group == 4 ? of_multiple(word) : of_coprocessor(word);
}

struct qemu_effect qemu_effect_of_arm(struct bytes code, uint64_t address,
                                      struct qemu_context *context)
{
    uint32_t word = (uint32_t)bytes_fixed(&code, 4);
    struct qemu_effect effect = of_arm_word(word, address);

    /* Before BLX, this was how to call through a register. */
    if (context->has_set_link && effect.ending == FLOW_ENDS_IN_INDIRECT_JUMP)
        effect.ending = FLOW_ENDS_IN_INDIRECT_CALL;
    context->has_set_link = (word & 0x0fffffff) == MOV_LR_PC;
    return under_condition(effect, word >> 28 < ALWAYS);
}
