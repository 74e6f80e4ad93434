/* Armv7-M Architecture Reference Manual, A5.2 and A5.3. */
#include "symbols/prologue/effects.h"
#include "symbols/thumb.h"

enum {
    SP = 13,
    LR,
    PC
};

#define WORD INT64_C(4)

static struct effect assign(struct frame_model *model, unsigned number, struct term value)
{
    if (number == PC)
        return effect_through(EFFECT_INDIRECT, value);

    model->registers[number] = value;
    return EFFECT_NONE;
}

static struct effect transfer_many(struct frame_model *model, unsigned base, uint32_t list,
                                   bool loads, bool descends, bool writes_back)
{
    int64_t size = WORD * __builtin_popcount(list);
    struct term start = model->registers[base];
    struct term address = term_plus(start, descends ? -size : 0);
    struct effect effect = EFFECT_NONE;

    if (writes_back)
        model->registers[base] = term_plus(start, descends ? -size : size);
    for (; list; list &= list - 1, address = term_plus(address, WORD)) {
        unsigned number = (unsigned)__builtin_ctz(list);
        if (loads)
            effect = assign(model, number, model_load(model, address));
        else
            model_store(model, address, model->registers[number]);
    }
    return effect;
}

static struct effect transfer(struct frame_model *model, unsigned number, struct term address,
                              bool loads)
{
    if (loads)
        return assign(model, number, model_load(model, address));

    model_store(model, address, model->registers[number]);
    return EFFECT_NONE;
}

/* A large frame's size may come from the pool after the function. */
static struct term literal(struct code_window *code, uint64_t address, int64_t offset)
{
    uint64_t place = ((address + 4) & ~UINT64_C(3)) + (uint64_t)offset;
    return term_constant((int32_t)code_window_read(code, place, WORD));
}

/* An IT block is taken to run whole, or not at all. */
static struct effect skip_block(struct code_window *code, uint64_t address, uint32_t mask)
{
    address += 2;
    for (int left = 4 - __builtin_ctz(mask); left; left--)
        address += thumb_is_wide(code_window_read(code, address, 2)) ? 4 : 2;
    return effect_to(EFFECT_BRANCH, address, 0);
}

/* A5.2.5. */
static struct effect narrow_miscellaneous(struct frame_model *model, struct code_window *code,
                                          uint64_t address, uint32_t op)
{
    int64_t amount = WORD * bits_at(op, 6, 0);

    if ((op & 0xff00) == 0xb000)
        return assign(model, SP, term_plus(model->registers[SP], op & 0x80 ? -amount : amount));
    if ((op & 0xfe00) == 0xb400)
        return transfer_many(model, SP, (op & 0xff) | bits_at(op, 8, 8) << LR, false, true, true);
    if ((op & 0xfe00) == 0xbc00)
        return transfer_many(model, SP, (op & 0xff) | bits_at(op, 8, 8) << PC, true, false, true);
    if ((op & 0xf500) == 0xb100)
        return effect_to(EFFECT_BRANCH, address + 4,
                         bits_at(op, 9, 9) << 6 | bits_at(op, 7, 3) << 1);
    if ((op & 0xff00) == 0xbf00 && (op & 15))
        return skip_block(code, address, op & 15);
    if ((op & 0xf700) == 0xb200)
        model_forget(model, op & 7);
    return EFFECT_NONE;
}

/* A5.2.3. */
static struct effect narrow_special(struct frame_model *model, uint32_t op)
{
    unsigned result = bits_at(op, 7, 7) << 3 | (op & 7);
    struct term source = model->registers[bits_at(op, 6, 3)];

    switch (bits_at(op, 9, 8)) {
    case 0:
        return assign(model, result, term_sum(model->registers[result], source, false));
    case 2:
        return assign(model, result, source);
    case 3:
        return effect_through(op & 0x80 ? EFFECT_CALL : EFFECT_INDIRECT, source);
    default:
        return EFFECT_NONE;
    }
}

static struct effect narrow(struct frame_model *model, struct code_window *code, uint64_t address,
                            uint32_t op)
{
    const struct term *registers = model->registers;
    const struct term unknown = {TERM_UNKNOWN};
    struct term source = registers[bits_at(op, 5, 3)];
    unsigned low = op & 7;
    unsigned high = bits_at(op, 10, 8);
    unsigned third = bits_at(op, 8, 6);
    int64_t byte = op & 0xff;
    bool loads = op & 0x800;

    switch (op >> 11) {
    case 0x00: /* LSL, which is how Armv6-M makes a large number */
        if (source.kind == TERM_CONSTANT)
            source.offset = (int32_t)((uint32_t)source.offset << bits_at(op, 10, 6));
        return assign(model, low,
                      source.kind == TERM_CONSTANT || !bits_at(op, 10, 6) ? source : unknown);
    case 0x03: /* ADD, SUB */
        return assign(
            model, low,
            term_sum(source, op & 0x400 ? term_constant(third) : registers[third], op & 0x200));
    case 0x04: /* MOV */
        return assign(model, high, term_constant(byte));
    case 0x06:
    case 0x07: /* ADD, SUB */
        return assign(model, high, term_plus(registers[high], op & 0x800 ? -byte : byte));
    case 0x08: /* TST, CMP and CMN have no result */
        if (op & 0x400)
            return narrow_special(model, op);
        return (op & 0x3c0) == 0x200 || (op & 0x380) == 0x280 ? EFFECT_NONE
                                                              : assign(model, low, unknown);
    case 0x09:
        return assign(model, high, literal(code, address, WORD * byte));
    case 0x0a: /* with a register for offset: three stores, and then loads */
        return bits_at(op, 10, 9) == 3 ? assign(model, low, unknown) : EFFECT_NONE;
    case 0x01:
    case 0x02:
    case 0x0b:
    case 0x0f:
    case 0x11: /* other shifts and loads */
        return assign(model, low, unknown);
    case 0x0c:
    case 0x0d:
        return transfer(model, low, term_plus(source, WORD * bits_at(op, 10, 6)), loads);
    case 0x12:
    case 0x13:
        return transfer(model, high, term_plus(registers[SP], WORD * byte), loads);
    case 0x14:
    case 0x15: /* ADR, ADD from SP */
        return assign(model, high, op & 0x800 ? term_plus(registers[SP], WORD * byte) : unknown);
    case 0x16:
    case 0x17:
        return narrow_miscellaneous(model, code, address, op);
    case 0x18:
    case 0x19:
        return transfer_many(model, high, op & 0xff, loads, false, true);
    case 0x1a:
    case 0x1b: /* B with a condition, UDF, SVC */
        if (bits_at(op, 11, 9) == 7)
            return op & 0x100 ? EFFECT_NONE : EFFECT_DEAD_END;
        return effect_to(EFFECT_BRANCH, address + 4, 2 * bits_signed(op & 0xff, 8));
    case 0x1c:
        return effect_to(EFFECT_JUMP, address + 4, 2 * bits_signed(op & 0x7ff, 11));
    default:
        return EFFECT_NONE;
    }
}

/* A5.3.2. */
static int32_t expand_immediate(uint32_t field)
{
    static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
    uint32_t value = 0x80 | (field & 0x7f);
    unsigned turn = field >> 7;

    if (field < 0x400)
        return (int32_t)((field & 0xff) * patterns[field >> 8]);
    return (int32_t)(value >> turn | value << (32 - turn));
}

/* A5.3.1 and A5.3.11, which number their operations alike. A result in PC is a comparison. */
static struct effect calculate(struct frame_model *model, uint32_t op, struct term operand)
{
    enum {
        ORR = 2,
        ADD = 8,
        SUB = 13
    };
    unsigned operation = bits_at(op, 24, 21);
    unsigned source = bits_at(op, 19, 16);
    struct term value = {TERM_UNKNOWN};

    if (operation == ORR && source == PC)
        value = operand;
    else if (operation == ADD || operation == SUB)
        value = term_sum(model->registers[source], operand, operation == SUB);
    return bits_at(op, 11, 8) == PC ? EFFECT_NONE : assign(model, bits_at(op, 11, 8), value);
}

/* A5.3.1 and A5.3.3. */
static struct effect calculate_immediate(struct frame_model *model, uint32_t op)
{
    uint32_t field = bits_at(op, 26, 26) << 11 | bits_at(op, 14, 12) << 8 | (op & 0xff);
    unsigned source = bits_at(op, 19, 16);
    unsigned operation = bits_at(op, 24, 20);
    struct term value = {TERM_UNKNOWN};

    if (!bits_at(op, 25, 25))
        return calculate(model, op, term_constant(expand_immediate(field)));
    if (operation == 0x00 || operation == 0x0a) /* ADDW, SUBW */
        value = term_sum(model->registers[source], term_constant(field), operation);
    else if (operation == 0x04) /* MOVW */
        value = term_constant(source << 12 | field);
    return assign(model, bits_at(op, 11, 8), value);
}

/* A5.3.4. */
static struct effect branch(struct frame_model *model, uint64_t address, uint32_t op)
{
    uint32_t sign = bits_at(op, 26, 26);
    uint32_t first = bits_at(op, 13, 13);
    uint32_t second = bits_at(op, 11, 11);
    uint32_t far = sign << 23 | !(first ^ sign) << 22 | !(second ^ sign) << 21 |
                   bits_at(op, 25, 16) << 11 | (op & 0x7ff);
    uint32_t near =
        sign << 19 | second << 18 | first << 17 | bits_at(op, 21, 16) << 11 | (op & 0x7ff);

    if (op & 0x4000)
        return (struct effect){EFFECT_CALL};
    if (op & 0x1000)
        return effect_to(EFFECT_JUMP, address + 4, 2 * bits_signed(far, 24));
    if (bits_at(op, 25, 23) != 7)
        return effect_to(EFFECT_BRANCH, address + 4, 2 * bits_signed(near, 20));

    if (bits_at(op, 26, 21) == 0x1f) /* MRS */
        model_forget(model, bits_at(op, 11, 8));
    if (bits_at(op, 26, 21) == 0x1c && (op & 0xff) == 8) /* MSR to the main stack's pointer */
        model_forget(model, SP);
    return EFFECT_NONE;
}

/* A5.3.6. */
static struct effect transfer_pair(struct frame_model *model, uint32_t op)
{
    unsigned base = bits_at(op, 19, 16);
    bool loads = bits_at(op, 20, 20);
    bool is_before = bits_at(op, 24, 24);
    bool writes_back = bits_at(op, 21, 21);
    struct term moved =
        term_sum(model->registers[base], term_constant(WORD * (op & 0xff)), !bits_at(op, 23, 23));
    struct term address = is_before ? moved : model->registers[base];

    /* Exclusive accesses; and table branches, which have PC where a load has its result. */
    if (!is_before && !writes_back)
        return loads ? assign(model, bits_at(op, 15, 12), (struct term){0}) : EFFECT_NONE;

    if (writes_back)
        model->registers[base] = moved;
    transfer(model, bits_at(op, 15, 12), address, loads);
    return transfer(model, bits_at(op, 11, 8), term_plus(address, WORD), loads);
}

/* A5.3.7 to A5.3.10. */
static struct effect transfer_one(struct frame_model *model, struct code_window *code,
                                  uint64_t here, uint32_t op)
{
    unsigned base = bits_at(op, 19, 16);
    unsigned number = bits_at(op, 15, 12);
    bool loads = bits_at(op, 20, 20);
    bool is_word = bits_at(op, 22, 21) == 2;
    int64_t offset = op & 0xfff;
    struct term address = {TERM_UNKNOWN};

    if (base == PC && is_word && loads)
        return assign(model, number, literal(code, here, bits_at(op, 23, 23) ? offset : -offset));

    if (bits_at(op, 23, 23)) {
        address = term_plus(model->registers[base], offset);
    } else if (op & 0x800) {
        struct term moved =
            term_sum(model->registers[base], term_constant(op & 0xff), !(op & 0x200));
        address = op & 0x400 ? moved : model->registers[base];
        if (op & 0x100)
            model->registers[base] = moved;
    }

    if (is_word)
        return transfer(model, number, address, loads);
    return loads && number != PC ? assign(model, number, (struct term){0}) : EFFECT_NONE;
}

/* A5.3.18, which has VPUSH, VPOP and moves from the floating-point registers. */
static struct effect coprocess(struct frame_model *model, uint32_t op)
{
    unsigned base = bits_at(op, 19, 16);

    if ((op & 0x0ff00000) == 0x0c500000) {
        model_forget(model, base);
        model_forget(model, bits_at(op, 15, 12));
    } else if ((op & 0x0f100010) == 0x0e100010) {
        model_forget(model, bits_at(op, 15, 12));
    } else if ((op & 0x0e200000) == 0x0c200000) {
        model->registers[base] = term_sum(model->registers[base], term_constant(WORD * (op & 0xff)),
                                          !bits_at(op, 23, 23));
    }
    return EFFECT_NONE;
}

static struct effect wide(struct frame_model *model, struct code_window *code, uint64_t address,
                          uint32_t op)
{
    if ((op & 0xfe400000) == 0xe8000000)
        return transfer_many(model, bits_at(op, 19, 16), op & 0xffff, bits_at(op, 20, 20),
                             bits_at(op, 24, 24), bits_at(op, 21, 21));
    if ((op & 0xfe400000) == 0xe8400000)
        return transfer_pair(model, op);
    if ((op & 0xfe000000) == 0xea000000)
        return calculate(model, op, op & 0x70f0 ? (struct term){0} : model->registers[op & 15]);
    if ((op & 0xec000000) == 0xec000000)
        return coprocess(model, op);
    if ((op & 0xf8000000) == 0xf0000000)
        return op & 0x8000 ? branch(model, address, op) : calculate_immediate(model, op);
    if ((op & 0xfe000000) == 0xf8000000)
        return transfer_one(model, code, address, op);

    /* The rest calculate, and a long multiplication has two results. */
    model_forget(model, bits_at(op, 11, 8));
    if ((op & 0xff800000) == 0xfb800000)
        model_forget(model, bits_at(op, 15, 12));
    return EFFECT_NONE;
}

struct effect effect_of_thumb(struct frame_model *model, struct code_window *code, uint64_t address)
{
    uint32_t first = code_window_read(code, address, 2);

    model_forget(model, PC);
    struct effect effect =
        thumb_is_wide(first)
            ? wide(model, code, address, first << 16 | code_window_read(code, address + 2, 2))
            : narrow(model, code, address, first);

    effect.size = thumb_is_wide(first) ? 4 : 2;
    return effect;
}
