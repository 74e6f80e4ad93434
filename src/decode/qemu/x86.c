/*
 * x86. QEMU says how long each instruction is, so an operand is simply the bytes that are left. The
 * opcodes are in appendix A of Intel's manual, volume 2.
 */
#include "decode/qemu/effect.h"

#define BX 3
#define SP 4
#define FRAME_POINTER 5

#define TWO_BYTES 0x100
#define REX_BASE 1
#define REX_REGISTER 4
#define REX_WIDE 8

static bool is_prefix(unsigned byte)
{
    return byte >> 4 == 4 || (byte & 0xe7) == 0x26 || (byte >= 0x64 && byte <= 0x67) ||
           byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

static int64_t operand_of(struct bytes rest)
{
    size_t size = MIN(bytes_left(&rest), 4);

    return size ? effect_signed(bytes_fixed(&rest, size), 8 * (unsigned)size) : 0;
}

static struct qemu_effect stack_set_from(unsigned source)
{
    return (struct qemu_effect){.stack = source == FRAME_POINTER ? STACK_RESTORED : STACK_LOADED};
}

/* Instructions that have a ModR/M byte. */
static struct qemu_effect of_operands(unsigned opcode, unsigned rex, struct bytes rest,
                                      int64_t word)
{
    unsigned modrm = (unsigned)bytes_fixed(&rest, 1);
    unsigned extension = effect_bits(modrm, 3, 3);
    unsigned named = extension | (rex & REX_REGISTER ? 8 : 0);
    unsigned other = (modrm & 7) | (rex & REX_BASE ? 8 : 0);
    bool is_direct = modrm >= 0xc0;
    bool is_on_stack = !is_direct && other == SP && bytes_fixed(&rest, 1) == 0x24;

    switch (opcode) {
    case 0xff:
        if (extension == 2)
            return (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_CALL, .growth = word};
        if (extension >= 3 && extension <= 5)
            return (struct qemu_effect){extension == 3 ? FLOW_ENDS_IN_FAR_CALL
                                                       : FLOW_ENDS_IN_INDIRECT_JUMP};
        return (struct qemu_effect){.growth = extension == 6 ? word : 0,
                                    .forges_return = extension == 6};
    case 0x8f:
        return (struct qemu_effect){.growth = -word};
    case 0x81:
    case 0x83:
        if (!is_direct || other != SP || extension == 7)
            return (struct qemu_effect){0};
        if (extension != 0 && extension != 5)
            return (struct qemu_effect){.stack = STACK_BY_UNKNOWN};
        return (struct qemu_effect){.growth = extension ? operand_of(rest) : -operand_of(rest)};
    case 0x01:
    case 0x29:
        return (struct qemu_effect){.stack = is_direct && other == SP ? STACK_BY_UNKNOWN : 0};
    case 0x87:
    case 0x89:
        /* glibc's lazy binding keeps its frame in rbx, and then jumps on: that is no longjmp. */
        if (opcode == 0x89 && rex & REX_WIDE && is_direct && other == SP && named == BX)
            return (struct qemu_effect){.stack = STACK_BY_UNKNOWN};
        if (is_direct && other == SP)
            return stack_set_from(named);
        if (opcode == 0x87 && named == SP)
            return stack_set_from(0);
        return (struct qemu_effect){.forges_return = is_on_stack && modrm < 0x40};
    default:
        if (named != SP)
            return (struct qemu_effect){0};
        if (opcode == 0x8d && is_on_stack)
            return (struct qemu_effect){.growth = -operand_of(rest)};
        return stack_set_from(opcode == 0x8d || is_direct ? other : 0);
    }
}

static struct qemu_effect of_opcode(unsigned opcode, unsigned rex, struct bytes rest, uint64_t end,
                                    int64_t word)
{
    switch (opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case TWO_BYTES | 0x80 ... TWO_BYTES | 0x8f:
        return effect_branch(FLOW_ENDS_IN_CONDITION, end, operand_of(rest));
    case 0xe9:
    case 0xeb:
        return effect_branch(FLOW_ENDS_IN_JUMP, end, operand_of(rest));
    case 0xe8: /* one to the next instruction only finds out where that is */
        return (struct qemu_effect){operand_of(rest) ? FLOW_ENDS_IN_CALL : FLOW_ENDS_IN_JUMP,
                                    .target = end + (uint64_t)operand_of(rest), .growth = word};
    case 0xc2:
    case 0xc3:
        return (struct qemu_effect){FLOW_ENDS_IN_RETURN};
    case 0xea:
        return (struct qemu_effect){FLOW_ENDS_IN_INDIRECT_JUMP};
    case 0x9a:
    case 0xcc ... 0xce:
    case TWO_BYTES | 0x05:
    case TWO_BYTES | 0x34:
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_CALL};
    case 0xca:
    case 0xcb:
    case 0xcf:
    case TWO_BYTES | 0x07:
    case TWO_BYTES | 0x35:
    case TWO_BYTES | 0xaa:
        return (struct qemu_effect){FLOW_ENDS_IN_FAR_RETURN};
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return (struct qemu_effect){.growth = word, .forges_return = true};
    case 0x58 ... 0x5f:
    case 0x9d:
        return opcode == 0x5c && !rex ? stack_set_from(0) : (struct qemu_effect){.growth = -word};
    case 0x60:
    case 0x61:
        return (struct qemu_effect){.growth = opcode == 0x60 ? 8 * word : -8 * word};
    case 0xc8:
        return (struct qemu_effect){.stack = STACK_BY_UNKNOWN};
    case 0xc9:
        return stack_set_from(FRAME_POINTER);
    case 0x01:
    case 0x29:
    case 0x81:
    case 0x83:
    case 0x87:
    case 0x89:
    case 0x8b:
    case 0x8d:
    case 0x8f:
    case 0xff:
        return of_operands(opcode, rex, rest, word);
    default:
        return (struct qemu_effect){0};
    }
}

struct qemu_effect qemu_effect_of_x86(struct bytes code, uint64_t address,
                                      struct qemu_context *context)
{
    uint64_t end = address + bytes_left(&code);
    unsigned opcode = (unsigned)bytes_fixed(&code, 1);
    unsigned rex = 0;

    for (; is_prefix(opcode) && bytes_left(&code); opcode = (unsigned)bytes_fixed(&code, 1))
        rex = opcode >> 4 == 4 ? opcode : 0;
    if (opcode == 0x0f)
        opcode = TWO_BYTES | (unsigned)bytes_fixed(&code, 1);

    struct qemu_effect effect = of_opcode(opcode, rex, code, end, context->is_wide ? 8 : 4);
    effect.target &= context->is_wide ? UINT64_MAX : UINT32_MAX;
    return effect;
}
