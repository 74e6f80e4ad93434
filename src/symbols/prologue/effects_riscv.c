/* The RISC-V Instruction Set Manual: the base instructions, Zicsr and the C extension. */
#include "symbols/prologue/effects.h"

enum {
    ZERO,
    RA,
    SP
};

#define FIRST_COMPRESSED 8 /* the register that a field of three bits counts from */
#define CSR_SEPC 0x141
#define CSR_MEPC 0x341
#define SRET 0x10200073
#define MRET 0x30200073

static struct effect assign(struct frame_model *model, unsigned number, struct term value)
{
    model->registers[number] = value;
    return EFFECT_NONE;
}

/* One that links another register is to a routine that saves registers for its caller. */
static struct effect jump(struct frame_model *model, unsigned link, uint64_t next,
                          struct effect effect)
{
    if (link == RA)
        return (struct effect){EFFECT_CALL};

    model->registers[link] = term_constant((int64_t)(next & INT64_MAX));
    return effect;
}

static struct effect access_control(struct frame_model *model, uint32_t op)
{
    enum {
        CSRRW = 1
    };
    unsigned number = op >> 20 == CSR_MEPC ? MODEL_EXCEPTION_PC : MODEL_SUPERVISOR_PC;
    struct term old = {TERM_UNKNOWN};

    if (op == MRET || op == SRET)
        return effect_through(
            EFFECT_RESUME, model->registers[op == MRET ? MODEL_EXCEPTION_PC : MODEL_SUPERVISOR_PC]);
    if (op >> 20 == CSR_MEPC || op >> 20 == CSR_SEPC) {
        old = model->registers[number];
        if (bits_at(op, 14, 12) == CSRRW)
            model->registers[number] = model->registers[bits_at(op, 19, 15)];
    }
    return assign(model, bits_at(op, 11, 7), old);
}

static struct effect full(struct frame_model *model, uint64_t address, uint32_t op)
{
    const struct term unknown = {TERM_UNKNOWN};
    unsigned result = bits_at(op, 11, 7);
    unsigned function = bits_at(op, 14, 12);
    bool is_word = 1U << function == model->machine->word_size;
    struct term first = model->registers[bits_at(op, 19, 15)];
    struct term second = model->registers[bits_at(op, 24, 20)];
    struct term sum = term_plus(first, bits_signed(op >> 20, 12));

    switch (op & 0x7f) {
    case 0x03: /* LOAD */
        return assign(model, result, is_word ? model_load(model, sum) : unknown);
    case 0x23: /* STORE */
        if (is_word)
            model_store(model, term_plus(first, bits_signed(op >> 25 << 5 | result, 12)), second);
        return EFFECT_NONE;
    case 0x13:
    case 0x1b: /* ADDI, ADDIW */
        return assign(model, result, function ? unknown : sum);
    case 0x33: /* ADD, SUB */
        return assign(model, result,
                      op & 0xbe007000 ? unknown : term_sum(first, second, bits_at(op, 30, 30)));
    case 0x37: /* LUI */
        return assign(model, result, term_constant((int32_t)(op & 0xfffff000)));
    case 0x63:
        return effect_to(EFFECT_BRANCH, address,
                         bits_signed(op >> 31 << 12 | bits_at(op, 7, 7) << 11 |
                                         bits_at(op, 30, 25) << 5 | bits_at(op, 11, 8) << 1,
                                     13));
    case 0x6f: /* JAL */
        return jump(model, result, address + 4,
                    effect_to(EFFECT_JUMP, address,
                              bits_signed(op >> 31 << 20 | bits_at(op, 19, 12) << 12 |
                                              bits_at(op, 20, 20) << 11 | bits_at(op, 30, 21) << 1,
                                          21)));
    case 0x67: /* JALR */
        return jump(model, result, address + 4,
                    effect_through(EFFECT_INDIRECT, op >> 20 ? sum : first));
    case 0x73:
        return access_control(model, op);
    case 0x17:
    case 0x2f:
    case 0x3b: /* AUIPC, atomics, and calculations on 32 bits */
        return assign(model, result, unknown);
    default:
        return EFFECT_NONE;
    }
}

static int64_t compressed_distance(uint32_t op)
{
    return bits_signed(bits_at(op, 12, 12) << 11 | bits_at(op, 8, 8) << 10 |
                           bits_at(op, 10, 9) << 8 | bits_at(op, 6, 6) << 7 |
                           bits_at(op, 7, 7) << 6 | bits_at(op, 2, 2) << 5 |
                           bits_at(op, 11, 11) << 4 | bits_at(op, 5, 3) << 1,
                       12);
}

/* C.LWSP, C.LDSP, C.SWSP and C.SDSP. The longer ones of RV32 are for floating point. */
static struct effect transfer_compressed(struct frame_model *model, uint32_t op)
{
    bool is_long = bits_at(op, 13, 13);
    bool is_word = is_long == (model->machine->word_size == 8);
    struct term stack = model->registers[SP];

    if (bits_at(op, 15, 15)) {
        uint32_t offset = is_long ? bits_at(op, 9, 7) << 6 | bits_at(op, 12, 10) << 3
                                  : bits_at(op, 8, 7) << 6 | bits_at(op, 12, 9) << 2;
        if (is_word)
            model_store(model, term_plus(stack, offset), model->registers[bits_at(op, 6, 2)]);
        return EFFECT_NONE;
    }

    uint32_t offset =
        bits_at(op, 12, 12) << 5 | (is_long ? bits_at(op, 4, 2) << 6 | bits_at(op, 6, 5) << 3
                                            : bits_at(op, 3, 2) << 6 | bits_at(op, 6, 4) << 2);
    if (is_word)
        return assign(model, bits_at(op, 11, 7), model_load(model, term_plus(stack, offset)));
    return is_long ? EFFECT_NONE : assign(model, bits_at(op, 11, 7), (struct term){0});
}

static struct effect compressed(struct frame_model *model, uint64_t address, uint32_t op)
{
    const struct term *registers = model->registers;
    const struct term unknown = {TERM_UNKNOWN};
    unsigned result = bits_at(op, 11, 7);
    unsigned source = bits_at(op, 6, 2);
    unsigned loaded = FIRST_COMPRESSED + bits_at(op, 4, 2);
    bool is_64 = model->machine->word_size == 8;
    bool flag = bits_at(op, 12, 12);
    int64_t small = bits_signed(bits_at(op, 12, 12) << 5 | source, 6);

    /* In octal: the quadrant, and then the function. */
    switch ((op & 3) << 3 | op >> 13) {
    case 000: /* C.ADDI4SPN */
        if (!op)
            return EFFECT_DEAD_END;
        return assign(model, loaded,
                      term_plus(registers[SP], bits_at(op, 10, 7) << 6 | bits_at(op, 12, 11) << 4 |
                                                   bits_at(op, 5, 5) << 3 |
                                                   bits_at(op, 6, 6) << 2));
    case 002:
    case 003: /* C.LW, C.LD */
        return is_64 || !bits_at(op, 13, 13) ? assign(model, loaded, unknown) : EFFECT_NONE;
    case 010:
    case 011: /* C.ADDI; C.ADDIW, or C.JAL */
        if (!is_64 && bits_at(op, 13, 13))
            return (struct effect){EFFECT_CALL};
        return assign(model, result, term_plus(registers[result], small));
    case 012: /* C.LI */
        return assign(model, result, term_constant(small));
    case 013: /* C.LUI, C.ADDI16SP */
        if (result != SP)
            return assign(model, result, term_constant(small * 4096));
        return assign(model, SP,
                      term_plus(registers[SP],
                                bits_signed(bits_at(op, 12, 12) << 9 | bits_at(op, 4, 3) << 7 |
                                                bits_at(op, 5, 5) << 6 | bits_at(op, 2, 2) << 5 |
                                                bits_at(op, 6, 6) << 4,
                                            10)));
    case 014:
        return assign(model, FIRST_COMPRESSED + (result & 7), unknown);
    case 015:
        return effect_to(EFFECT_JUMP, address, compressed_distance(op));
    case 016:
    case 017:
        return effect_to(EFFECT_BRANCH, address,
                         bits_signed(bits_at(op, 12, 12) << 8 | bits_at(op, 6, 5) << 6 |
                                         bits_at(op, 2, 2) << 5 | bits_at(op, 11, 10) << 3 |
                                         bits_at(op, 4, 3) << 1,
                                     9));
    case 020: /* C.SLLI */
        return assign(model, result, unknown);
    case 022:
    case 023:
    case 026:
    case 027:
        return transfer_compressed(model, op);
    case 024: /* C.ADD, C.MV; C.EBREAK; C.JALR, C.JR */
        if (source)
            return assign(model, result,
                          flag ? term_sum(registers[result], registers[source], false)
                               : registers[source]);
        return result ? effect_through(flag ? EFFECT_CALL : EFFECT_INDIRECT, registers[result])
                      : EFFECT_NONE;
    default:
        return EFFECT_NONE;
    }
}

struct effect effect_of_riscv(struct frame_model *model, struct code_window *code, uint64_t address)
{
    uint32_t first = code_window_read(code, address, 2);
    bool is_full = (first & 3) == 3;

    model->registers[ZERO] = term_constant(0);
    struct effect effect = is_full ? full(model, address, code_window_read(code, address, 4))
                                   : compressed(model, address, first);

    effect.size = is_full ? 4 : 2;
    return effect;
}
