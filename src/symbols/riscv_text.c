/* The encodings are those of the RISC-V Instruction Set Manual, in its instruction set listings. */
#include "symbols/riscv_text.h"

#include <inttypes.h>
#include <stdio.h>

#define RA 1
#define SP 2

/*
 * In `operands`, d, s and t are the destination and the two sources, and in capitals they are
 * floating-point registers, as R is the third. i, o, u, h and z are immediates: of the I and S
 * formats, an upper one, a shift and a CSR's. b and j are targets, and c is a CSR. A `?` in the
 * name is the width of a floating-point or atomic operation. The first that matches is taken.
 */
struct riscv_form {
    uint32_t mask;
    uint32_t match;
    const char *name;
    const char *operands;
};

#define WHOLE 0xffffffff
#define BY_OPCODE 0x7f
#define BY_FUNCTION 0x707f
#define BY_BOTH 0xfe00707f
#define BY_SHIFT 0xfc00707f
#define BY_UNARY 0xfff0707f
#define BY_ATOMIC 0xf800607f
#define BY_FLOAT 0xfc00007f
#define BY_FLOAT_FUNCTION 0xfc00707f
#define BY_CONVERSION 0xfdf0007f
#define BY_FUSED 0x0400007f

/* clang-format off */
static const struct riscv_form forms[] = {
    {WHOLE, 0x00000013, "nop", ""}, {WHOLE, 0x00008067, "ret", ""},
    {WHOLE, 0x00000073, "ecall", ""}, {WHOLE, 0x00100073, "ebreak", ""},
    {WHOLE, 0x10200073, "sret", ""}, {WHOLE, 0x30200073, "mret", ""},
    {WHOLE, 0x10500073, "wfi", ""}, {0xfe007fff, 0x12000073, "sfence.vma", "s, t"},
    {0x000ff07f, 0x00000013, "li", "d, i"}, {BY_UNARY, 0x00000013, "mv", "d, s"},
    {0xfe0ff07f, 0x00000033, "mv", "d, t"}, {0x00000fff, 0x0000006f, "j", "j"},
    {0xfff07fff, 0x00000067, "jr", "s"},

    {BY_OPCODE, 0x37, "lui", "d, u"}, {BY_OPCODE, 0x17, "auipc", "d, u"},
    {BY_OPCODE, 0x6f, "jal", "d, j"}, {BY_FUNCTION, 0x0067, "jalr", "d, i(s)"},
    {BY_FUNCTION, 0x0063, "beq", "s, t, b"}, {BY_FUNCTION, 0x1063, "bne", "s, t, b"},
    {BY_FUNCTION, 0x4063, "blt", "s, t, b"}, {BY_FUNCTION, 0x5063, "bge", "s, t, b"},
    {BY_FUNCTION, 0x6063, "bltu", "s, t, b"}, {BY_FUNCTION, 0x7063, "bgeu", "s, t, b"},

    {BY_FUNCTION, 0x0003, "lb", "d, i(s)"}, {BY_FUNCTION, 0x1003, "lh", "d, i(s)"},
    {BY_FUNCTION, 0x2003, "lw", "d, i(s)"}, {BY_FUNCTION, 0x3003, "ld", "d, i(s)"},
    {BY_FUNCTION, 0x4003, "lbu", "d, i(s)"}, {BY_FUNCTION, 0x5003, "lhu", "d, i(s)"},
    {BY_FUNCTION, 0x6003, "lwu", "d, i(s)"},
    {BY_FUNCTION, 0x0023, "sb", "t, o(s)"}, {BY_FUNCTION, 0x1023, "sh", "t, o(s)"},
    {BY_FUNCTION, 0x2023, "sw", "t, o(s)"}, {BY_FUNCTION, 0x3023, "sd", "t, o(s)"},
    {BY_FUNCTION, 0x000f, "fence", ""}, {BY_FUNCTION, 0x100f, "fence.i", ""},

    {BY_FUNCTION, 0x0013, "addi", "d, s, i"}, {BY_FUNCTION, 0x2013, "slti", "d, s, i"},
    {BY_FUNCTION, 0x3013, "sltiu", "d, s, i"}, {BY_FUNCTION, 0x4013, "xori", "d, s, i"},
    {BY_FUNCTION, 0x6013, "ori", "d, s, i"}, {BY_FUNCTION, 0x7013, "andi", "d, s, i"},
    {BY_SHIFT, 0x00001013, "slli", "d, s, h"}, {BY_SHIFT, 0x00005013, "srli", "d, s, h"},
    {BY_SHIFT, 0x40005013, "srai", "d, s, h"}, {BY_FUNCTION, 0x001b, "addiw", "d, s, i"},
    {BY_BOTH, 0x0000101b, "slliw", "d, s, h"}, {BY_BOTH, 0x0000501b, "srliw", "d, s, h"},
    {BY_BOTH, 0x4000501b, "sraiw", "d, s, h"},

    {BY_BOTH, 0x00000033, "add", "d, s, t"}, {BY_BOTH, 0x40000033, "sub", "d, s, t"},
    {BY_BOTH, 0x00001033, "sll", "d, s, t"}, {BY_BOTH, 0x00002033, "slt", "d, s, t"},
    {BY_BOTH, 0x00003033, "sltu", "d, s, t"}, {BY_BOTH, 0x00004033, "xor", "d, s, t"},
    {BY_BOTH, 0x00005033, "srl", "d, s, t"}, {BY_BOTH, 0x40005033, "sra", "d, s, t"},
    {BY_BOTH, 0x00006033, "or", "d, s, t"}, {BY_BOTH, 0x00007033, "and", "d, s, t"},
    {BY_BOTH, 0x0000003b, "addw", "d, s, t"}, {BY_BOTH, 0x4000003b, "subw", "d, s, t"},
    {BY_BOTH, 0x0000103b, "sllw", "d, s, t"}, {BY_BOTH, 0x0000503b, "srlw", "d, s, t"},
    {BY_BOTH, 0x4000503b, "sraw", "d, s, t"},

    {BY_BOTH, 0x02000033, "mul", "d, s, t"}, {BY_BOTH, 0x02001033, "mulh", "d, s, t"},
    {BY_BOTH, 0x02002033, "mulhsu", "d, s, t"}, {BY_BOTH, 0x02003033, "mulhu", "d, s, t"},
    {BY_BOTH, 0x02004033, "div", "d, s, t"}, {BY_BOTH, 0x02005033, "divu", "d, s, t"},
    {BY_BOTH, 0x02006033, "rem", "d, s, t"}, {BY_BOTH, 0x02007033, "remu", "d, s, t"},
    {BY_BOTH, 0x0200003b, "mulw", "d, s, t"}, {BY_BOTH, 0x0200403b, "divw", "d, s, t"},
    {BY_BOTH, 0x0200503b, "divuw", "d, s, t"}, {BY_BOTH, 0x0200603b, "remw", "d, s, t"},
    {BY_BOTH, 0x0200703b, "remuw", "d, s, t"},

    {BY_FUNCTION, 0x1073, "csrrw", "d, c, s"}, {BY_FUNCTION, 0x2073, "csrrs", "d, c, s"},
    {BY_FUNCTION, 0x3073, "csrrc", "d, c, s"}, {BY_FUNCTION, 0x5073, "csrrwi", "d, c, z"},
    {BY_FUNCTION, 0x6073, "csrrsi", "d, c, z"}, {BY_FUNCTION, 0x7073, "csrrci", "d, c, z"},

    {BY_ATOMIC, 0x1000202f, "lr.?", "d, (s)"}, {BY_ATOMIC, 0x1800202f, "sc.?", "d, t, (s)"},
    {BY_ATOMIC, 0x0800202f, "amoswap.?", "d, t, (s)"},
    {BY_ATOMIC, 0x0000202f, "amoadd.?", "d, t, (s)"},
    {BY_ATOMIC, 0x2000202f, "amoxor.?", "d, t, (s)"},
    {BY_ATOMIC, 0x6000202f, "amoand.?", "d, t, (s)"},
    {BY_ATOMIC, 0x4000202f, "amoor.?", "d, t, (s)"},
    {BY_ATOMIC, 0x8000202f, "amomin.?", "d, t, (s)"},
    {BY_ATOMIC, 0xa000202f, "amomax.?", "d, t, (s)"},
    {BY_ATOMIC, 0xc000202f, "amominu.?", "d, t, (s)"},
    {BY_ATOMIC, 0xe000202f, "amomaxu.?", "d, t, (s)"},

    {BY_FUNCTION, 0x2007, "flw", "D, i(s)"}, {BY_FUNCTION, 0x3007, "fld", "D, i(s)"},
    {BY_FUNCTION, 0x2027, "fsw", "T, o(s)"}, {BY_FUNCTION, 0x3027, "fsd", "T, o(s)"},
    {BY_FUSED, 0x43, "fmadd.?", "D, S, T, R"}, {BY_FUSED, 0x47, "fmsub.?", "D, S, T, R"},
    {BY_FUSED, 0x4b, "fnmsub.?", "D, S, T, R"}, {BY_FUSED, 0x4f, "fnmadd.?", "D, S, T, R"},
    {BY_FLOAT, 0x00000053, "fadd.?", "D, S, T"}, {BY_FLOAT, 0x08000053, "fsub.?", "D, S, T"},
    {BY_FLOAT, 0x10000053, "fmul.?", "D, S, T"}, {BY_FLOAT, 0x18000053, "fdiv.?", "D, S, T"},
    {BY_CONVERSION, 0x58000053, "fsqrt.?", "D, S"},
    {BY_FLOAT_FUNCTION, 0x20000053, "fsgnj.?", "D, S, T"},
    {BY_FLOAT_FUNCTION, 0x20001053, "fsgnjn.?", "D, S, T"},
    {BY_FLOAT_FUNCTION, 0x20002053, "fsgnjx.?", "D, S, T"},
    {BY_FLOAT_FUNCTION, 0x28000053, "fmin.?", "D, S, T"},
    {BY_FLOAT_FUNCTION, 0x28001053, "fmax.?", "D, S, T"},
    {BY_FLOAT_FUNCTION, 0xa0000053, "fle.?", "d, S, T"},
    {BY_FLOAT_FUNCTION, 0xa0001053, "flt.?", "d, S, T"},
    {BY_FLOAT_FUNCTION, 0xa0002053, "feq.?", "d, S, T"},
    {BY_FLOAT_FUNCTION, 0xe0001053, "fclass.?", "d, S"},
    {BY_CONVERSION, 0x40000053, "fcvt.?.s", "D, S"},
    {BY_CONVERSION, 0x40100053, "fcvt.?.d", "D, S"},
    {BY_CONVERSION, 0xc0000053, "fcvt.w.?", "d, S"},
    {BY_CONVERSION, 0xc0100053, "fcvt.wu.?", "d, S"},
    {BY_CONVERSION, 0xc0200053, "fcvt.l.?", "d, S"},
    {BY_CONVERSION, 0xc0300053, "fcvt.lu.?", "d, S"},
    {BY_CONVERSION, 0xd0000053, "fcvt.?.w", "D, s"},
    {BY_CONVERSION, 0xd0100053, "fcvt.?.wu", "D, s"},
    {BY_CONVERSION, 0xd0200053, "fcvt.?.l", "D, s"},
    {BY_CONVERSION, 0xd0300053, "fcvt.?.lu", "D, s"},
    {BY_UNARY, 0xe0000053, "fmv.x.w", "d, S"}, {BY_UNARY, 0xe2000053, "fmv.x.d", "d, S"},
    {BY_UNARY, 0xf0000053, "fmv.w.x", "D, s"}, {BY_UNARY, 0xf2000053, "fmv.d.x", "D, s"},

    {BY_BOTH, 0x20002033, "sh1add", "d, s, t"}, {BY_BOTH, 0x20004033, "sh2add", "d, s, t"},
    {BY_BOTH, 0x20006033, "sh3add", "d, s, t"}, {BY_BOTH, 0x2000203b, "sh1add.uw", "d, s, t"},
    {BY_BOTH, 0x2000403b, "sh2add.uw", "d, s, t"}, {BY_BOTH, 0x2000603b, "sh3add.uw", "d, s, t"},
    {BY_BOTH, 0x0800003b, "add.uw", "d, s, t"}, {BY_SHIFT, 0x0800101b, "slli.uw", "d, s, h"},
    {BY_BOTH, 0x40007033, "andn", "d, s, t"}, {BY_BOTH, 0x40006033, "orn", "d, s, t"},
    {BY_BOTH, 0x40004033, "xnor", "d, s, t"}, {BY_BOTH, 0x0a004033, "min", "d, s, t"},
    {BY_BOTH, 0x0a005033, "minu", "d, s, t"}, {BY_BOTH, 0x0a006033, "max", "d, s, t"},
    {BY_BOTH, 0x0a007033, "maxu", "d, s, t"}, {BY_BOTH, 0x60001033, "rol", "d, s, t"},
    {BY_BOTH, 0x60005033, "ror", "d, s, t"}, {BY_BOTH, 0x6000103b, "rolw", "d, s, t"},
    {BY_BOTH, 0x6000503b, "rorw", "d, s, t"}, {BY_SHIFT, 0x60005013, "rori", "d, s, h"},
    {BY_BOTH, 0x6000501b, "roriw", "d, s, h"}, {BY_UNARY, 0x60001013, "clz", "d, s"},
    {BY_UNARY, 0x60101013, "ctz", "d, s"}, {BY_UNARY, 0x60201013, "cpop", "d, s"},
    {BY_UNARY, 0x6000101b, "clzw", "d, s"}, {BY_UNARY, 0x6010101b, "ctzw", "d, s"},
    {BY_UNARY, 0x6020101b, "cpopw", "d, s"}, {BY_UNARY, 0x60401013, "sext.b", "d, s"},
    {BY_UNARY, 0x60501013, "sext.h", "d, s"}, {0xfff07077, 0x08004033, "zext.h", "d, s"},
    {BY_UNARY, 0x28705013, "orc.b", "d, s"}, {0xfdf0707f, 0x69805013, "rev8", "d, s"},
};

static const char *const registers[] = {
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
    "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
    "t5", "t6",
};

static const char *const float_registers[] = {
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2",
    "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9",
    "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
};
/* clang-format on */

/* Takes `count` bits from one place in a word, and puts them at another. */
static uint32_t field(uint32_t word, unsigned from, unsigned count, unsigned to)
{
    return (word >> from & ((1U << count) - 1)) << to;
}

static int32_t extend(uint32_t value, unsigned bits)
{
    return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

static uint32_t i_format(uint32_t match, uint32_t destination, uint32_t source, int32_t immediate)
{
    return match | destination << 7 | source << 15 | (uint32_t)immediate << 20;
}

static uint32_t r_format(uint32_t match, uint32_t destination, uint32_t source, uint32_t other)
{
    return match | destination << 7 | source << 15 | other << 20;
}

/* Compressed loads and stores come in the same order, with or without the stack pointer. */
static uint32_t expand_transfer(uint32_t half, bool is_wide, uint32_t base, uint32_t value,
                                uint32_t word_offset, uint32_t double_offset)
{
    unsigned kind = field(half, 13, 2, 0);
    bool is_double = kind == 1 || (kind == 3 && is_wide);
    bool is_float = kind == 1 || (kind == 3 && !is_wide);
    uint32_t offset = is_double ? double_offset : word_offset;
    uint32_t match = (is_double ? 0x3003 : 0x2003) | (is_float ? 4 : 0);

    if (!(half & 0x8000))
        return i_format(match, value, base, (int32_t)offset);
    return r_format(match | 0x20, offset & 31, base, value) | field(offset, 5, 7, 25);
}

static uint32_t expand_quadrant_0(uint32_t half, bool is_wide)
{
    uint32_t value = 8 + field(half, 2, 3, 0);
    uint32_t amount =
        field(half, 11, 2, 4) | field(half, 7, 4, 6) | field(half, 6, 1, 2) | field(half, 5, 1, 3);

    if (half >> 13 == 0 || half >> 13 == 4)
        return half >> 13 || !amount ? 0 : i_format(0x13, value, SP, (int32_t)amount);
    return expand_transfer(half, is_wide, 8 + field(half, 7, 3, 0), value,
                           field(half, 10, 3, 3) | field(half, 6, 1, 2) | field(half, 5, 1, 6),
                           field(half, 10, 3, 3) | field(half, 5, 2, 6));
}

static uint32_t expand_arithmetic(uint32_t half, uint32_t small)
{
    static const uint32_t matches[] = {0x40000033, 0x4033, 0x6033, 0x7033, 0x4000003b, 0x3b, 0, 0};
    uint32_t target = 8 + field(half, 7, 3, 0);
    uint32_t match = matches[field(half, 12, 1, 2) | field(half, 5, 2, 0)];

    switch (field(half, 10, 2, 0)) {
    case 0:
        return i_format(0x5013, target, target, (int32_t)small);
    case 1:
        return i_format(0x40005013, target, target, (int32_t)small);
    case 2:
        return i_format(0x7013, target, target, extend(small, 6));
    default:
        return match ? r_format(match, target, target, 8 + field(half, 2, 3, 0)) : 0;
    }
}

static uint32_t expand_jump(uint32_t half, uint32_t link)
{
    uint32_t sign = half & 0x1000 ? 0x801ff000 : 0;

    return 0x6f | link << 7 | sign | field(half, 11, 1, 24) | field(half, 9, 2, 28) |
           field(half, 8, 1, 30) | field(half, 7, 1, 26) | field(half, 6, 1, 27) |
           field(half, 3, 3, 21) | field(half, 2, 1, 25);
}

static uint32_t expand_quadrant_1(uint32_t half, bool is_wide)
{
    uint32_t target = field(half, 7, 5, 0);
    uint32_t small = field(half, 12, 1, 5) | field(half, 2, 5, 0);

    switch (half >> 13) {
    case 0:
        return i_format(0x13, target, target, extend(small, 6));
    case 1:
        return is_wide ? i_format(0x1b, target, target, extend(small, 6)) : expand_jump(half, RA);
    case 2:
        return i_format(0x13, target, 0, extend(small, 6));
    case 3:
        if (target != SP)
            return 0x37 | target << 7 | (uint32_t)extend(small, 6) << 12;
        return i_format(0x13, SP, SP,
                        extend(field(half, 12, 1, 9) | field(half, 6, 1, 4) | field(half, 5, 1, 6) |
                                   field(half, 3, 2, 7) | field(half, 2, 1, 5),
                               10));
    case 4:
        return expand_arithmetic(half, small);
    case 5:
        return expand_jump(half, 0);
    default:
        return 0x63 | field(half, 13, 1, 12) | (8 + (target & 7)) << 15 |
               (half & 0x1000 ? 0xf0000080 : 0) | field(half, 10, 2, 10) | field(half, 5, 2, 26) |
               field(half, 3, 2, 8) | field(half, 2, 1, 25);
    }
}

static uint32_t expand_quadrant_2(uint32_t half, bool is_wide)
{
    uint32_t target = field(half, 7, 5, 0);
    uint32_t source = field(half, 2, 5, 0);
    uint32_t high = field(half, 12, 1, 5);

    if (half >> 13 == 0)
        return i_format(0x1013, target, target, (int32_t)(high | source));
    if (half >> 13 < 4)
        return expand_transfer(half, is_wide, SP, target,
                               high | field(half, 4, 3, 2) | field(half, 2, 2, 6),
                               high | field(half, 5, 2, 3) | field(half, 2, 3, 6));
    if (half >> 13 > 4)
        return expand_transfer(half, is_wide, SP, source,
                               field(half, 9, 4, 2) | field(half, 7, 2, 6),
                               field(half, 10, 3, 3) | field(half, 7, 3, 6));
    if (source)
        return r_format(0x33, target, high ? target : 0, source);
    return target ? i_format(0x67, high ? RA : 0, target, 0) : high ? 0x00100073 : 0;
}

/* Returns 0 for one that is not known. */
static uint32_t expand(uint32_t half, bool is_wide)
{
    return (half & 3) == 0   ? expand_quadrant_0(half, is_wide)
           : (half & 3) == 1 ? expand_quadrant_1(half, is_wide)
                             : expand_quadrant_2(half, is_wide);
}

PRINTF_LIKE(2) static void append(struct instruction *instruction, const char *format, ...)
{
    size_t length = strlen(instruction->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(instruction->text + length, sizeof(instruction->text) - length, format, arguments);
    va_end(arguments);
}

static void append_name(struct instruction *instruction, const char *name, uint32_t word)
{
    static const char *const orders[] = {"", ".rl", ".aq", ".aqrl"};
    bool is_atomic = (word & BY_OPCODE) == 0x2f;
    bool is_double = word & (is_atomic ? 1U << 12 : 1U << 25);

    for (; *name; name++)
        append(instruction, "%c", *name != '?' ? *name : is_double ? 'd' : is_atomic ? 'w' : 's');
    if (is_atomic)
        append(instruction, "%s", orders[field(word, 25, 2, 0)]);
}

static int32_t distance_of(uint32_t word, char letter)
{
    if (letter == 'b')
        return extend(field(word, 31, 1, 12) | field(word, 25, 6, 5) | field(word, 8, 4, 1) |
                          field(word, 7, 1, 11),
                      13);
    return extend(field(word, 31, 1, 20) | field(word, 21, 10, 1) | field(word, 20, 1, 11) |
                      field(word, 12, 8, 12),
                  21);
}

static void append_operand(struct instruction *instruction, char letter, uint32_t word,
                           uint64_t address)
{
    static const char letters[] = "dstDSTR";
    static const unsigned places[] = {7, 15, 20, 7, 15, 20, 27};
    const char *found = strchr(letters, letter);

    if (found) {
        append(instruction, "%s",
               (letter >= 'a' ? registers
                              : float_registers)[field(word, places[found - letters], 5, 0)]);
    } else if (letter == 'b' || letter == 'j') {
        instruction->target = address + (uint64_t)(int64_t)distance_of(word, letter);
        append(instruction, "0x%" PRIx64, instruction->target);
    } else if (letter == 'i' || letter == 'o') {
        append(
            instruction, "%" PRId32,
            extend(letter == 'i' ? word >> 20 : field(word, 25, 7, 5) | field(word, 7, 5, 0), 12));
    } else if (letter == 'h' || letter == 'z') {
        append(instruction, "%" PRIu32,
               letter == 'h' ? field(word, 20, 6, 0) : field(word, 15, 5, 0));
    } else if (letter == 'u' || letter == 'c') {
        append(instruction, "0x%" PRIx32, word >> (letter == 'u' ? 12 : 20));
    } else {
        append(instruction, "%c", letter);
    }
}

bool riscv_text_decode(struct bytes code, uint64_t address, bool is_wide,
                       struct instruction *instruction)
{
    uint32_t stored = (uint32_t)bytes_fixed(&code, 2);
    bool is_compressed = (stored & 3) != 3;

    if (!is_compressed)
        stored |= (uint32_t)bytes_fixed(&code, 2) << 16;
    if (code.failed)
        return false;

    uint32_t word = is_compressed ? expand(stored, is_wide) : stored;
    *instruction = (struct instruction){.size = is_compressed ? 2 : 4};
    for (const struct riscv_form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if ((word & form->mask) != form->match)
            continue;

        append_name(instruction, form->name, word);
        append(instruction, "%s", *form->operands ? " " : "");
        for (const char *letter = form->operands; *letter; letter++)
            append_operand(instruction, *letter, word, address);
        return true;
    }
    append(instruction, ".insn 0x%" PRIx32, stored);
    return true;
}
