#include "instrument/branches.h"

#include "core/sleds.h"

#include <elf.h>

#define X86_JUMP 0xe9
#define X86_SHORT_JUMP 0xeb
#define X86_TWO_BYTE_OPCODE 0x0f
#define X86_JUMP_IF 0x80
#define X86_CONDITION 0x0f

#define ARM_JUMP 0x14000000U
#define ARM_INSTRUCTION_SIZE 4
#define ARM_OPERAND_BITS 26

#define ARM32_ALWAYS 0xeU
#define ARM32_EXCHANGE 0xfU /* in place of a condition: BLX */

#define RISCV_AUIPC 0x17
#define RISCV_JALR 0x67
#define RISCV_JAL 0x6f
#define RISCV_C_J 0xa001

static uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
    return word << (31 - high) >> (31 - high + low);
}

static uint64_t sign_extend(uint32_t value, unsigned width)
{
    return (uint64_t)((int32_t)(value << (32 - width)) >> (32 - width));
}

static bool read_x86(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    if (size >= 2 && code[0] == X86_SHORT_JUMP) {
        branch->size = 2;
        branch->target = branch->address + 2 + (uint64_t)(int8_t)code[1];
        branch->is_call = false;
        return true;
    }

    size_t prefix =
        size > 1 && code[0] == X86_TWO_BYTE_OPCODE && (code[1] & ~X86_CONDITION) == X86_JUMP_IF;
    branch->size = prefix + SONDE_X86_CALL_SIZE;
    branch->is_call = code[0] == SONDE_X86_CALL;
    if (size < branch->size || !(prefix || branch->is_call || code[0] == X86_JUMP))
        return false;

    branch->target = branch->address + prefix + (uint64_t)sonde_x86_branch_distance(code + prefix);
    return true;
}

static bool read_aarch64(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    uint32_t word = size >= ARM_INSTRUCTION_SIZE ? sonde_code_word(code) : 0;
    int64_t distance = (int32_t)(word << (32 - ARM_OPERAND_BITS)) >> (32 - ARM_OPERAND_BITS);

    branch->size = ARM_INSTRUCTION_SIZE;
    branch->target = branch->address + (uint64_t)(distance * ARM_INSTRUCTION_SIZE);
    branch->is_call = (word & ~SONDE_ARM_OPERAND) == SONDE_ARM_CALL;
    return branch->is_call || (word & ~SONDE_ARM_OPERAND) == ARM_JUMP;
}

/* B, BL and BLX (immediate), encodings A1 and A2. */
static bool read_arm32(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    uint32_t word = size >= ARM_INSTRUCTION_SIZE ? sonde_code_word(code) : 0;
    bool exchanges = bits(word, 31, 28) == ARM32_EXCHANGE;

    branch->size = ARM_INSTRUCTION_SIZE;
    branch->target =
        branch->address + 8 + sign_extend(word << 2 | (exchanges & bits(word, 24, 24)) << 1, 26);
    branch->is_call = exchanges || bits(word, 24, 24);
    return bits(word, 27, 25) == 5;
}

/* B encoding T4, BL and BLX (immediate). */
static bool read_thumb(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    uint32_t word = size >= ARM_INSTRUCTION_SIZE ? sonde_code_word(code) : 0;
    uint32_t sign = bits(word, 10, 10);
    uint32_t distance = sign << 24 | (uint32_t)(bits(word, 29, 29) == sign) << 23 |
                        (uint32_t)(bits(word, 27, 27) == sign) << 22 | bits(word, 9, 0) << 12 |
                        bits(word, 26, 16) << 1;
    bool stays_thumb = bits(word, 28, 28);

    branch->size = ARM_INSTRUCTION_SIZE;
    branch->target =
        (stays_thumb ? branch->address : branch->address & ~3ULL) + 4 + sign_extend(distance, 25);
    branch->is_call = bits(word, 30, 30);
    return bits(word, 15, 11) == 0x1e && bits(word, 31, 31) && (stays_thumb || branch->is_call);
}

/* AUIPC with JALR, and what the linker relaxes that to: JAL or C.J. Calls link through x1. */
static bool read_riscv(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    struct bytes rest = bytes_over(code, size);
    uint32_t word = (uint32_t)bytes_fixed(&rest, size >= 4 ? 4 : 2);
    uint32_t next = (uint32_t)bytes_fixed(&rest, 4);
    uint32_t link = 0;
    uint64_t distance;

    if ((word & 0xe003) == RISCV_C_J) {
        branch->size = 2;
        distance = sign_extend(bits(word, 12, 12) << 11 | bits(word, 11, 11) << 4 |
                                   bits(word, 10, 9) << 8 | bits(word, 8, 8) << 10 |
                                   bits(word, 7, 7) << 6 | bits(word, 6, 6) << 7 |
                                   bits(word, 5, 3) << 1 | bits(word, 2, 2) << 5,
                               12);
    } else if (size >= 4 && bits(word, 6, 0) == RISCV_JAL) {
        branch->size = 4;
        link = bits(word, 11, 7);
        distance = sign_extend(bits(word, 31, 31) << 20 | bits(word, 30, 21) << 1 |
                                   bits(word, 20, 20) << 11 | bits(word, 19, 12) << 12,
                               21);
    } else if (bits(word, 6, 0) == RISCV_AUIPC && bits(next, 6, 0) == RISCV_JALR &&
               bits(next, 19, 15) == bits(word, 11, 7)) {
        branch->size = 8;
        link = bits(next, 11, 7);
        distance = sign_extend(bits(word, 31, 12) << 12, 32) + sign_extend(bits(next, 31, 20), 12);
    } else {
        return false;
    }
    branch->target = branch->address + distance;
    branch->is_call = link;
    return link <= 1;
}

/* The bytes of a no-op or a return. One that is too short for its place is repeated. */
struct filler {
    const char *bytes;
    size_t size;
};

struct instruction_set {
    unsigned machine;
    size_t alignment;
    bool (*read)(const uint8_t *code, size_t size, struct direct_branch *branch);
    struct filler nothing;
    struct filler leave;
};

static const struct instruction_set instruction_sets[] = {
    {EM_X86_64, 1, read_x86, {"\x0f\x1f\x44\x00\x00", 5}, {"\xc3", 1}},
    {EM_386, 1, read_x86, {"\x90\x8d\x74\x26\x00", 5}, {"\xc3", 1}},
    {EM_AARCH64, 4, read_aarch64, {"\x1f\x20\x03\xd5", 4}, {"\xc0\x03\x5f\xd6", 4}},
    {EM_ARM, 4, read_arm32, {"\x00\x00\xa0\xe1", 4}, {"\x1e\xff\x2f\xe1", 4}},
    /* Armv6-M has no wide no-op. A branch is the last of an IT block, so two narrow ones do. */
    {MACHINE_THUMB, 2, read_thumb, {"\xc0\x46", 2}, {"\x70\x47\xc0\x46", 4}},
    {EM_RISCV, 2, read_riscv, {"\x13\x00\x00\x00", 4}, {"\x67\x80\x00\x00", 4}},
};

static const struct instruction_set *instruction_set_of(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(instruction_sets); i++) {
        if (instruction_sets[i].machine == machine)
            return &instruction_sets[i];
    }
    return NULL;
}

/* A RISC-V instruction tells its length, and its short jump is too easily met by chance. */
static size_t step_from(const struct instruction_set *set, const uint8_t *code)
{
    return set->machine == EM_RISCV && (*code & 3) == 3 ? 4 : set->alignment;
}

bool branch_find_next(unsigned machine, struct bytes code, uint64_t address,
                      struct direct_branch *branch)
{
    const struct instruction_set *set = instruction_set_of(machine);
    if (!set)
        return false;

    size_t size = bytes_left(&code);
    size_t offset = branch->size ? branch->address - address : -address % set->alignment;
    if (branch->size)
        offset += step_from(set, code.next + offset);

    for (; offset < size; offset += step_from(set, code.next + offset)) {
        branch->address = address + offset;
        if (set->read(code.next + offset, size - offset, branch))
            return true;
    }
    return false;
}

bool branch_cancel(unsigned machine, const struct direct_branch *branch, uint8_t *code)
{
    const struct instruction_set *set = instruction_set_of(machine);
    struct filler filler = branch->is_call ? set->nothing : set->leave;
    bool is_conditional = set->read == read_x86 ? code[0] != SONDE_X86_CALL && code[0] != X86_JUMP
                                                : machine == EM_ARM && code[3] >> 4 < ARM32_ALWAYS;
    if (is_conditional && !branch->is_call)
        return false;

    if (machine == EM_RISCV && branch->size == 2)
        filler = (struct filler){"\x82\x80", 2};
    for (size_t i = 0; i < branch->size; i++)
        code[i] = (uint8_t)filler.bytes[i % filler.size];
    return true;
}
