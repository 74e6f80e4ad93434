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

static bool read_arm(const uint8_t *code, size_t size, struct direct_branch *branch)
{
    uint32_t word = size >= ARM_INSTRUCTION_SIZE ? sonde_code_word(code) : 0;
    int64_t distance = (int32_t)(word << (32 - ARM_OPERAND_BITS)) >> (32 - ARM_OPERAND_BITS);

    branch->size = ARM_INSTRUCTION_SIZE;
    branch->target = branch->address + (uint64_t)(distance * ARM_INSTRUCTION_SIZE);
    branch->is_call = (word & ~SONDE_ARM_OPERAND) == SONDE_ARM_CALL;
    return branch->is_call || (word & ~SONDE_ARM_OPERAND) == ARM_JUMP;
}

bool branch_find_next(unsigned machine, struct bytes code, uint64_t address,
                      struct direct_branch *branch)
{
    size_t step = machine == EM_X86_64 ? 1 : ARM_INSTRUCTION_SIZE;
    size_t size = bytes_left(&code);

    for (size_t offset = branch->size ? branch->address - address + step : -address % step;
         offset < size; offset += step) {
        branch->address = address + offset;
        if ((machine == EM_X86_64 ? read_x86 : read_arm)(code.next + offset, size - offset, branch))
            return true;
    }
    return false;
}
