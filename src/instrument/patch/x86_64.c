/* Encodings are from the Intel SDM, volume 2. */
#include "agent/layout.h"
#include "config.h"
#include "instrument/patch/machine.h"

#define JUMP 0xe9
#define PUSH 0x68
#define SHORT_JUMP 0xeb
#define SHORT_BRANCH 0x70
#define CONDITION_BITS 0x0f

#if HAVE_ZYDIS

#include <Zydis/Zydis.h>

#define MOD_REGISTER 3
#define RM_SIB 4
#define RM_RELATIVE 5
#define STACK_POINTER 4

static uint32_t as_address(int64_t value)
{
    return value > 0 && value < UINT32_MAX ? (uint32_t)value : 0;
}

static void classify_transfer(const ZydisDecodedInstruction *decoded, struct operation *operation)
{
    bool is_direct = decoded->raw.imm[0].is_relative;

    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        operation->flow = GOES_TO_CALLEE;
        operation->flags |= OPERATION_PINNED;
        break;
    case ZYDIS_CATEGORY_COND_BR:
        operation->flow = is_direct ? GOES_EITHER_WAY : GOES_ON;
        if (decoded->opcode >> 4 != 7 && decoded->opcode >> 4 != 8)
            operation->flags |= OPERATION_PINNED;
        break;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
            operation->flow = is_direct ? GOES_TO_TARGET : GOES_INDIRECTLY;
        break;
    case ZYDIS_CATEGORY_RET:
        operation->flow = GOES_BACK;
        break;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        operation->flags |= OPERATION_PINNED;
        break;
    default:
        break;
    }

    if (is_direct)
        operation->target =
            as_address(operation->address + operation->size + decoded->raw.imm[0].value.s);
}

static void classify_operands(const ZydisDecodedInstruction *decoded, struct operation *operation)
{
    unsigned mod = decoded->raw.modrm.mod;
    unsigned rm = decoded->raw.modrm.rm;
    bool has_operand = decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM;
    bool is_lea = decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
    uint8_t first = (uint8_t)(decoded->raw.modrm.reg | decoded->raw.rex.R << 3);
    uint8_t second = (uint8_t)(rm | decoded->raw.rex.B << 3);

    if (has_operand && mod == 0 && rm == RM_RELATIVE) {
        operation->distance = decoded->raw.disp.offset;
        operation->target =
            as_address(operation->address + operation->size + decoded->raw.disp.value);
        operation->flags |= is_lea ? OPERATION_ADDRESS : OPERATION_ACCESS;
        if (!operation->target || decoded->address_width != 64)
            operation->flags |= OPERATION_PINNED;
    } else if (decoded->raw.imm[0].size >= 32 && !decoded->raw.imm[0].is_relative) {
        operation->target = as_address(decoded->raw.imm[0].value.s);
        operation->flags |= OPERATION_CONSTANT;
    }

    if (has_operand && mod == MOD_REGISTER && operation->flow == GOES_INDIRECTLY) {
        operation->subject = second;
    } else if (has_operand && mod == MOD_REGISTER && decoded->mnemonic == ZYDIS_MNEMONIC_ADD &&
               !decoded->raw.imm[0].size) {
        operation->flags |= OPERATION_SUM;
        operation->subject = decoded->opcode & 2 ? first : second;
    } else if (is_lea && rm == RM_SIB) {
        operation->flags |= OPERATION_SUM;
        operation->subject = first;
    }

    bool is_on_stack = rm == RM_SIB && decoded->raw.sib.base == STACK_POINTER;
    if (has_operand && mod != MOD_REGISTER && !is_lea && !is_on_stack && !operation->distance)
        operation->flags |= OPERATION_MAY_FAULT;
}

static bool decode(struct bytes code, uint32_t address, struct operation *operation)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, NULL, code.next, bytes_left(&code), &decoded)))
        return false;

    *operation = (struct operation){address, .size = decoded.length, .subject = NO_SUBJECT};
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        operation->flags = OPERATION_FILLER;
        return true;
    case ZYDIS_MNEMONIC_ENDBR64:
        operation->flags = OPERATION_LANDING;
        return true;
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        operation->flow = GOES_NOWHERE;
        operation->flags = OPERATION_PINNED;
        return true;
    case ZYDIS_MNEMONIC_INT3:
        operation->flags = OPERATION_FILLER;
        break;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        operation->flags = OPERATION_MAY_FAULT;
        break;
    default:
        break;
    }

    classify_transfer(&decoded, operation);
    classify_operands(&decoded, operation);
    return true;
}

#else
#define decode NULL
#endif

/* From the end of the instruction, which has `rest` bytes after these four. */
static void put_distance(struct assembly *assembly, uint64_t target, size_t rest)
{
    int64_t distance = (int64_t)(target - assembly_here(assembly) - sizeof(int32_t) - rest);

    assembly->is_out_of_reach |= distance != (int32_t)distance;
    buffer_put_fixed(&assembly->code, (uint64_t)distance, sizeof(int32_t));
}

static void put_jump(struct assembly *assembly, uint64_t target)
{
    vector_push(&assembly->code, JUMP);
    put_distance(assembly, target, 0);
}

static void put_short_jump(struct assembly *assembly, uint64_t target)
{
    uint8_t jump[] = {SHORT_JUMP, (uint8_t)(target - assembly_here(assembly) - 2)};

    buffer_put(&assembly->code, jump, sizeof(jump));
}

/* A longer one gets the prefix that linkers give it. */
static void put_call(struct assembly *assembly, uint64_t target, size_t size)
{
    static const uint8_t call[] = {0x67, 0xe8};

    buffer_put(&assembly->code, call + LONGEST_PATCH - size, size - sizeof(int32_t));
    put_distance(assembly, target, 0);
}

/* lea, which leaves the flags alone. */
static void put_stack_step(struct assembly *assembly, int bytes)
{
    const uint8_t step[] = {0x48, 0x8d, 0x64, 0x24, (uint8_t)bytes};

    buffer_put(&assembly->code, step, sizeof(step));
}

/* The hook's return takes the word off the stack, and steps back over the red zone. */
static void put_hook(struct assembly *assembly, uint64_t slot, uint32_t word)
{
    static const uint8_t call[] = {0xff, 0x15};

    put_stack_step(assembly, -SONDE_RED_ZONE);
    vector_push(&assembly->code, PUSH);
    buffer_put_fixed(&assembly->code, word, sizeof(word));
    buffer_put(&assembly->code, call, sizeof(call));
    put_distance(assembly, slot, 0);
}

static void put_moved(struct assembly *assembly, const struct operation *operation,
                      const uint8_t *code, uint64_t target)
{
    static const uint8_t jump_through_memory[] = {0xff, 0x25};

    if (operation->flow == GOES_TO_CALLEE) {
        if (operation->distance)
            buffer_put(&assembly->code, jump_through_memory, sizeof(jump_through_memory));
        else
            vector_push(&assembly->code, JUMP);
        put_distance(assembly, target, 0);
        return;
    }
    if (!operation->distance) {
        buffer_put(&assembly->code, code, operation->size);
        return;
    }

    size_t after = operation->distance + sizeof(int32_t);
    buffer_put(&assembly->code, code, operation->distance);
    put_distance(assembly, target, operation->size - after);
    buffer_put(&assembly->code, code + after, operation->size - after);
}

/* The opcode comes just before the distance, which has one byte or four. */
static void put_guard(struct assembly *assembly, const struct operation *branch,
                      const uint8_t *code)
{
    bool is_near = branch->size >= 6 && code[branch->size - 6] == 0x0f;
    uint8_t condition = code[branch->size - (is_near ? 5 : 2)] & CONDITION_BITS;
    uint8_t guard[] = {SHORT_BRANCH | (condition ^ 1), 0};

    buffer_put(&assembly->code, guard, sizeof(guard));
}

static void end_guard(struct assembly *assembly, size_t guard)
{
    assembly->code.items[guard + 1] = (uint8_t)(assembly->code.count - guard - 2);
}

const struct patch_machine patch_x86_64 = {
    .jump_size = 5,
    .short_jump_size = 2,
    .empty_frame = 1,
    .reach = INT32_MAX,
    .decode = decode,
    .put_jump = put_jump,
    .put_short_jump = put_short_jump,
    .put_hook = put_hook,
    .put_moved = put_moved,
    .put_guard = put_guard,
    .end_guard = end_guard,
    .put_call = put_call,
    .put_stack_step = put_stack_step,
};
