/* Arm Architecture Reference Manual for A-profile, C4.1. */
#include "symbols/prologue/effects.h"

/* As a base, and in additions, it is the stack pointer. Elsewhere it is the zero register. */
#define SP 31
#define LR 30
#define WORD INT64_C(8)

static struct term operand(const struct frame_model *model, unsigned number)
{
    return number == SP ? term_constant(0) : model->registers[number];
}

static void assign(struct frame_model *model, unsigned number, struct term value)
{
    if (number != SP)
        model->registers[number] = value;
}

static void transfer(struct frame_model *model, unsigned number, struct term address, bool loads,
                     bool is_word)
{
    if (loads)
        assign(model, number, is_word ? model_load(model, address) : (struct term){0});
    else if (is_word)
        model_store(model, address, operand(model, number));
}

/* `mode` is 1 to move the base afterwards, and 3 to move it first. */
static struct term find_address(struct frame_model *model, uint32_t op, unsigned mode,
                                int64_t offset)
{
    struct term *base = &model->registers[bits_at(op, 9, 5)];
    struct term address = term_plus(*base, mode == 1 ? 0 : offset);

    if (mode & 1)
        *base = term_plus(*base, offset);
    return address;
}

static void access_memory(struct frame_model *model, uint32_t op)
{
    bool is_vector = bits_at(op, 26, 26);
    bool loads = bits_at(op, 22, 22);
    unsigned size = op >> 30;
    struct term address = {TERM_UNKNOWN};

    if ((op & 0x3a000000) == 0x28000000) {
        int64_t scale = is_vector ? 4 << size : size == 2 ? WORD : 4;
        address = find_address(model, op, bits_at(op, 24, 23),
                               scale * bits_signed(bits_at(op, 21, 15), 7));
        if (!is_vector) {
            transfer(model, op & 31, address, loads, size == 2);
            transfer(model, bits_at(op, 14, 10), term_plus(address, WORD), loads, size == 2);
        }
        return;
    }

    if ((op & 0x3b000000) == 0x39000000)
        address = find_address(model, op, 0, (int64_t)bits_at(op, 21, 10) << size);
    else if ((op & 0x3b200000) == 0x38000000)
        address = find_address(model, op, bits_at(op, 11, 10), bits_signed(bits_at(op, 20, 12), 9));
    else if ((op & 0xbfa00000) == 0x0c800000) /* LD1, ST1 and their kin, which move the base on */
        model_forget(model, bits_at(op, 9, 5));
    if (!is_vector)
        transfer(model, op & 31, address, bits_at(op, 23, 22), size == 3);
}

static void calculate(struct frame_model *model, uint32_t op)
{
    struct term *result = &model->registers[op & 31];
    unsigned first = bits_at(op, 9, 5);
    struct term second = operand(model, bits_at(op, 20, 16));
    bool subtracts = bits_at(op, 30, 30);

    if ((op & 0xbf800000) == 0x91000000) /* ADD, SUB: immediate */
        *result =
            term_sum(model->registers[first],
                     term_constant(bits_at(op, 21, 10) << 12 * bits_at(op, 22, 22)), subtracts);
    else if ((op & 0xbfe0fc00) == 0x8b206000) /* and of a register */
        *result = term_sum(model->registers[first], second, subtracts);
    else if ((op & 0xff800000) == 0x92000000) /* AND, which may align the stack */
        model_forget(model, op & 31);
    else if ((op & 0xffe0ffe0) == 0xaa0003e0) /* MOV */
        assign(model, op & 31, second);
    else if ((op & 0x7fe00000) == 0x52800000) /* MOVZ */
        assign(model, op & 31, term_constant(bits_at(op, 20, 5)));
    else if ((op & 0x1fe00000) != 0x1a400000) /* all but CCMP */
        assign(model, op & 31, (struct term){0});
}

static bool names_exception_link(uint32_t op)
{
    return (op & 0xffd8ffe0) == 0xd5184020;
}

static struct effect control(struct frame_model *model, uint64_t address, uint32_t op)
{
    if ((op & 0x7c000000) == 0x14000000)
        return effect_to(op >> 31 ? EFFECT_CALL : EFFECT_JUMP, address,
                         4 * bits_signed(bits_at(op, 25, 0), 26));
    if ((op & 0xff000000) == 0x54000000 || (op & 0x7e000000) == 0x34000000)
        return effect_to(EFFECT_BRANCH, address, 4 * bits_signed(bits_at(op, 23, 5), 19));
    if ((op & 0x7e000000) == 0x36000000)
        return effect_to(EFFECT_BRANCH, address, 4 * bits_signed(bits_at(op, 18, 5), 14));

    /* ERET; RETAA and RETAB; and BR, BLR and RET. */
    if ((op & 0xfffff000) == 0xd69f0000)
        return effect_through(EFFECT_RESUME, model->registers[MODEL_EXCEPTION_PC]);
    if ((op & 0xfffffbff) == 0xd65f0bff)
        return effect_through(EFFECT_INDIRECT, model->registers[LR]);
    if ((op & 0xfe000000) == 0xd6000000)
        return effect_through(bits_at(op, 21, 21) ? EFFECT_CALL : EFFECT_INDIRECT,
                              operand(model, bits_at(op, 9, 5)));

    if ((op & 0xfff00000) == 0xd5300000) /* MRS */
        assign(model, op & 31,
               names_exception_link(op) ? model->registers[MODEL_EXCEPTION_PC] : (struct term){0});
    else if (names_exception_link(op))
        model->registers[MODEL_EXCEPTION_PC] = operand(model, op & 31);
    return EFFECT_NONE;
}

struct effect effect_of_aarch64(struct frame_model *model, struct code_window *code,
                                uint64_t address)
{
    uint32_t op = code_window_read(code, address, 4);
    struct effect effect = op >> 16 ? EFFECT_NONE : EFFECT_DEAD_END;

    if ((op & 0x1c000000) == 0x14000000)
        effect = control(model, address, op);
    else if ((op & 0x0a000000) == 0x08000000)
        access_memory(model, op);
    else if ((op & 0x1c000000) == 0x10000000 || (op & 0x0e000000) == 0x0a000000)
        calculate(model, op);

    effect.size = 4;
    return effect;
}
