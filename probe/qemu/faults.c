#include "faults.h"

/* The least first halfword of a 32-bit Thumb instruction. */
#define FIRST_WIDE_THUMB 0xe800

static uint32_t halfword_at(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

enum encoding faults_encoding(enum qemu_family family, const uint8_t *code, size_t count)
{
    if (family == QEMU_I386 || family == QEMU_X86_64)
        return ENCODING_X86;
    if (family == QEMU_RISCV32 || family == QEMU_RISCV64)
        return ENCODING_RISCV;

    if (family == QEMU_AARCH64)
        return ENCODING_AARCH64;

    bool may_be_thumb = true;
    for (size_t i = 0; i < count; i++, code += 1 + *code) {
        if (*code != 4)
            return ENCODING_THUMB;
        may_be_thumb = may_be_thumb && halfword_at(code + 1) >= FIRST_WIDE_THUMB;
    }
    return may_be_thumb ? ENCODING_UNKNOWN : ENCODING_ARM;
}

/* Armv7-M Architecture Reference Manual, A5.2 and A5.3. */
static bool is_thumb_arithmetic(uint32_t first, uint32_t second)
{
    if (first < FIRST_WIDE_THUMB)
        return first < 0x4800 || (first >= 0xa000 && first < 0xb400) || first >> 8 == 0xba;

    bool is_division = (first & 0xffd0) == 0xfb90;
    return (first & 0xfe00) == 0xea00 || ((first & 0xf800) == 0xf000 && !(second & 0x8000)) ||
           ((first & 0xfe00) == 0xfa00 && !is_division);
}

/* Armv7-A Architecture Reference Manual, A5.2. */
static bool is_arm_arithmetic(uint32_t word)
{
    bool is_transfer = (word & 0x02000090) == 0x00000090 && word & 0x01000060;
    bool is_miscellaneous = (word & 0x01900000) == 0x01000000;

    return word >> 28 != 0xf && !(word & 0x0c000000) && !is_transfer && !is_miscellaneous;
}

/* Arm Architecture Reference Manual, C4.1. */
static bool is_aarch64_arithmetic(uint32_t word)
{
    bool authenticates = word >> 16 == 0xdac1;

    return (word & 0x1c000000) == 0x10000000 ||
           ((word & 0x0e000000) == 0x0a000000 && !authenticates);
}

static bool is_riscv_arithmetic(uint32_t word)
{
    unsigned function = word >> 13 & 7;

    switch (word & 3) {
    case 0:
        return function == 0;
    case 1:
        return true;
    case 2:
        return function == 0 || function == 4;
    default:
        return (word & 0x57) == 0x13 || (word & 0x5f) == 0x17;
    }
}

static bool is_x86_arithmetic(const uint8_t *next, const uint8_t *end)
{
    while (next + 1 < end && (*next == 0x66 || *next >> 4 == 4))
        next++;

    unsigned opcode = *next++;
    if (opcode == 0x0f && next < end)
        opcode = 0x100 | *next++;

    bool is_on_registers = next < end && *next >= 0xc0;
    switch (opcode) {
    case 0x00 ... 0x3f:
        return (opcode & 7) < 4 ? is_on_registers : (opcode & 7) < 6;
    case 0x40 ... 0x4f: /* inc and dec */
    case 0x8d:          /* lea */
    case 0x90 ... 0x99: /* xchg, and sign extensions */
    case 0xb0 ... 0xbf: /* mov */
    case 0x11f:         /* nop */
        return true;
    case 0x63:
    case 0x69:
    case 0x6b:
    case 0x80 ... 0x8b:
    case 0xc0 ... 0xc1:
    case 0xd0 ... 0xd3:
    case 0x140 ... 0x14f: /* cmov */
    case 0x190 ... 0x19f: /* set */
    case 0x1af:
    case 0x1b6 ... 0x1b7:
    case 0x1be ... 0x1bf:
        return is_on_registers;
    default:
        return false;
    }
}

bool faults_are_possible(enum encoding encoding, const uint8_t *bytes, size_t size)
{
    uint32_t first = size >= 2 ? halfword_at(bytes) : 0;
    uint32_t second = size >= 4 ? halfword_at(bytes + 2) : 0;

    switch (encoding) {
    case ENCODING_THUMB:
        return !is_thumb_arithmetic(first, second);
    case ENCODING_ARM:
        return !is_arm_arithmetic(first | second << 16);
    case ENCODING_AARCH64:
        /* Such a processor may be running 32-bit code, where 0xe is the usual condition. */
        return size != 4 || second >> 12 == 0xe || !is_aarch64_arithmetic(first | second << 16);
    case ENCODING_RISCV:
        return !is_riscv_arithmetic(first | second << 16);
    case ENCODING_X86:
        return !size || !is_x86_arithmetic(bytes, bytes + size);
    default:
        return true;
    }
}
