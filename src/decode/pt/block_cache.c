#include "decode/pt/block_cache.h"

#include "config.h"
#include "symbols/disassembly.h"

#include <gelf.h>

#define LONGEST_BLOCK 256 /* instructions */
#define SLAB_SIZE 65536
#define MOV_TO_CONTROL 0x22

struct decoded {
    size_t size; /* 0 if it is no instruction */
    enum flow_ending ending;
    uint64_t target;
    bool restores_stack;
    bool saves_stack;
};

#if HAVE_ZYDIS

#include <Zydis/Zydis.h>

static enum flow_ending ending_of(const ZydisDecodedInstruction *instruction)
{
    bool is_direct = instruction->raw.imm[0].is_relative;
    bool is_far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;

    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return is_far      ? FLOW_ENDS_IN_FAR_CALL
               : is_direct ? FLOW_ENDS_IN_CALL
                           : FLOW_ENDS_IN_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return is_far      ? FLOW_ENDS_IN_FAR_JUMP
               : is_direct ? FLOW_ENDS_IN_JUMP
                           : FLOW_ENDS_IN_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? FLOW_ENDS_IN_FAR_RETURN : FLOW_ENDS_IN_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMCALL:
        return FLOW_ENDS_IN_FAR_CALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return FLOW_ENDS_IN_FAR_RETURN;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return FLOW_ENDS_IN_FAR_JUMP;
    case ZYDIS_MNEMONIC_PTWRITE:
        return FLOW_ENDS_IN_MARK;
    case ZYDIS_MNEMONIC_MOV:
        return instruction->opcode_map == ZYDIS_OPCODE_MAP_0F &&
                       instruction->opcode == MOV_TO_CONTROL && instruction->raw.modrm.reg == 3
                   ? FLOW_ENDS_IN_SPACE_SWITCH
                   : FLOW_ENDS_ANYWHERE;
    case ZYDIS_MNEMONIC_XBEGIN: /* its target is reached only by an abort, which has packets */
        return FLOW_ENDS_ANYWHERE;
    default:
        return is_direct ? FLOW_ENDS_IN_CONDITION : FLOW_ENDS_ANYWHERE;
    }
}

/* As instructions encode them. */
enum register_number {
    REGISTER_BX = 3,
    REGISTER_SP = 4,
    REGISTER_BP = 5,
    IN_MEMORY = 16,
};

enum stack_use {
    STACK_KEPT, /* or moved by some amount */
    STACK_SAVED,
    STACK_RESTORED,
    STACK_LOADED,
};

/* The dynamic linker's resolver has its frame pointer in rbx. */
static enum stack_use stack_move(unsigned to, unsigned from)
{
    if (to != REGISTER_SP || from == REGISTER_SP)
        return STACK_KEPT;
    return from == REGISTER_BP || from == REGISTER_BX ? STACK_RESTORED : STACK_LOADED;
}

/* The minimal mode gives no operands, so they are read from the ModR/M and SIB bytes. */
static enum stack_use stack_use_of(const ZydisDecodedInstruction *instruction)
{
    const ZydisDecodedInstructionRaw *raw = &instruction->raw;
    unsigned extension = raw->rex.B << 3;
    unsigned reg = raw->rex.R << 3 | raw->modrm.reg;
    unsigned other = raw->modrm.mod == 3 ? extension | raw->modrm.rm : IN_MEMORY;
    unsigned base = extension | (raw->modrm.rm == REGISTER_SP ? raw->sib.base : raw->modrm.rm);
    if (instruction->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return STACK_KEPT;

    switch (instruction->opcode) {
    case 0x89: /* mov from a register */
        if (reg == REGISTER_SP && other == IN_MEMORY)
            return base == REGISTER_SP || (base == REGISTER_BP && raw->modrm.mod) ? STACK_KEPT
                                                                                  : STACK_SAVED;
        return stack_move(other, reg);
    case 0x8b: /* mov to a register */
        return stack_move(reg, other);
    case 0x87: /* xchg */
        return reg == REGISTER_SP || other == REGISTER_SP ? STACK_LOADED : STACK_KEPT;
    case 0x5c: /* pop, xchg with rax, and mov of a constant */
    case 0x94:
    case 0xbc:
        return extension ? STACK_KEPT : STACK_LOADED;
    case 0xc7:
        return stack_move(other, IN_MEMORY);
    case 0x8d: /* lea; a function that aligned its stack comes back from above it */
        if (reg != REGISTER_SP || base == REGISTER_SP)
            return STACK_KEPT;
        if (raw->modrm.mod == 0)
            return STACK_LOADED;
        return base == REGISTER_BP || raw->disp.value < 0 ? STACK_RESTORED : STACK_LOADED;
    case 0xc9: /* leave */
        return STACK_RESTORED;
    default:
        return STACK_KEPT;
    }
}

static struct decoded decode(struct bytes code, uint64_t address, enum pt_width width)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth stack;
        uint64_t mask;
    } modes[PT_WIDTHS] = {
        [PT_64_BITS] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, UINT64_MAX},
        [PT_32_BITS] = {ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32, UINT32_MAX},
        [PT_16_BITS] = {ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16, UINT32_MAX},
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;

    const struct recent_branch *recent = width == PT_64_BITS ? recent_branch_at(code) : NULL;
    if (recent)
        return (struct decoded){recent->size, recent->is_return ? FLOW_ENDS_IN_FAR_RETURN
                                                                : FLOW_ENDS_IN_INDIRECT_JUMP};

    ZydisDecoderInit(&decoder, modes[width].mode, modes[width].stack);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.next, bytes_left(&code),
                                                  &instruction)))
        return (struct decoded){0};

    uint64_t target = address + instruction.length + instruction.raw.imm[0].value.u;

    /* The kernel's stacks go with its threads, which the sideband tells apart. */
    enum stack_use use = pt_is_kernel_address(address) ? STACK_KEPT : stack_use_of(&instruction);
    return (struct decoded){instruction.length,
                            use == STACK_LOADED ? FLOW_ENDS_IN_STACK_LOAD : ending_of(&instruction),
                            target & modes[width].mask, use == STACK_RESTORED, use == STACK_SAVED};
}

#else

static struct decoded decode(struct bytes code, uint64_t address, enum pt_width width)
{
    (void)code;
    (void)address;
    (void)width;
    return (struct decoded){0};
}

#endif

bool pt_block_cache_is_available(struct error *error)
{
    if (HAVE_ZYDIS)
        return true;

    error_set(error, ERROR_NOT_BUILT,
              "this sonde was built without Zydis, so it cannot follow a trace through code");
    return error_advise(error,
                        "install " PACKAGES_ZYDIS ", and build it again; `sonde dump` works now");
}

static void *allocate(struct pt_block_cache *cache, size_t size)
{
    if (cache->slab_left < size) {
        vector_push(&cache->slabs, memory_zeroed(1, SLAB_SIZE));
        cache->slab_left = SLAB_SIZE;
    }
    cache->slab_left -= size;
    return *vector_last(&cache->slabs) + cache->slab_left;
}

/* With a null key, it is nobody else's. */
static struct flow_routine *routine_of(struct pt_block_cache *cache, const void *key,
                                       struct flow_routine model)
{
    struct flow_routine *routine = key ? map_get_pointer(&cache->routines, (uintptr_t)key) : NULL;
    if (routine)
        return routine;

    routine = allocate(cache, sizeof(*routine));
    *routine = model;
    if (key)
        map_put(&cache->routines, (uintptr_t)key, (uintptr_t)routine);
    return routine;
}

static void decode_block(struct flow_block *block, struct bytes code, uint64_t function_left)
{
    while (block->ending == FLOW_ENDS_ANYWHERE && block->instructions < LONGEST_BLOCK &&
           block->size < function_left) {
        struct decoded instruction = decode(code, flow_block_end(block), block->width);
        if (!instruction.size)
            break;

        code.next += instruction.size;
        block->instructions++;
        block->size += instruction.size;
        block->last_size = (uint8_t)instruction.size;
        block->ending = instruction.ending;
        block->target = instruction.target;
        block->restores_stack |= instruction.restores_stack;
        block->saves_stack |= instruction.saves_stack;
    }

    /* A call to the next instruction only fetches its address, and the processor knows that. */
    if (block->ending == FLOW_ENDS_IN_CALL && block->target == flow_block_end(block))
        block->ending = FLOW_ENDS_IN_JUMP;
    if (!block->instructions)
        block->ending = FLOW_IS_MISSING;
}

static void fill_block(struct pt_block_cache *cache, struct flow_block *block)
{
    struct pt_site site = pt_machine_locate(cache->machine, block->space, block->address);
    const struct image *image = site.file ? site.file->image : NULL;
    const struct symbol *symbol = image ? symbol_table_find(&image->symbols, site.linked) : NULL;
    struct flow_routine routine = {.file = site.file, .linked = site.linked};

    GElf_Ehdr header;
    routine.starts_program = image && image->elf && gelf_getehdr(image->elf, &header) &&
                             header.e_entry == (symbol ? symbol->address : site.linked);
    block->offset = symbol ? (uint32_t)(site.linked - symbol->address) : 0;
    decode_block(block, site.code,
                 symbol && symbol->size ? symbol->size - block->offset : UINT64_MAX);

    if (symbol) {
        routine.linked = symbol->address;
        routine.is_named = true;
        routine.switches_threads = strcmp(symbol->name, "__switch_to") == 0;
        routine.is_cold = strstr(symbol->name, ".cold");
        block->is_entry = !block->offset && !routine.is_cold;
        block->routine = routine_of(cache, symbol, routine);
    } else if (block->ending == FLOW_IS_MISSING) {
        routine.is_named = routine.is_missing = true;
        block->is_entry = true;
        block->routine = routine_of(cache, site.file ? (const void *)site.file : cache, routine);
    } else {
        block->routine = routine_of(cache, NULL, routine);
    }
}

struct flow_block *pt_block_cache_find(struct pt_block_cache *cache, uint32_t space,
                                       enum pt_width width, uint64_t address)
{
    if (pt_is_kernel_address(address))
        space = PT_KERNEL_SPACE;

    struct map *blocks = vector_reach(&cache->blocks, (size_t)space * PT_WIDTHS + width);
    struct flow_block *block = map_get_pointer(blocks, address);
    if (LIKELY(block))
        return block;

    block = allocate(cache, sizeof(*block));
    *block = (struct flow_block){.address = address,
                                 .space = space,
                                 .width = width,
                                 .is_kernel = pt_is_kernel_address(address)};
    fill_block(cache, block);
    map_put(blocks, address, (uintptr_t)block);
    return block;
}

int pt_block_cache_count_before(struct pt_block_cache *cache, const struct flow_block *block,
                                uint64_t address)
{
    if (address == block->address)
        return 0;

    struct bytes code = pt_machine_locate(cache->machine, block->space, block->address).code;
    uint64_t next = block->address;
    for (int count = 1; count < block->instructions; count++) {
        size_t size = decode(code, next, block->width).size;
        code.next += size;
        next += size;
        if (next == address)
            return count;
    }
    return -1;
}

void pt_block_cache_free(struct pt_block_cache *cache)
{
    vector_each(blocks, &cache->blocks)
        map_free(blocks);
    vector_free(&cache->blocks);
    map_free(&cache->routines);
    vector_each(slab, &cache->slabs)
        free(*slab);
    vector_free(&cache->slabs);
}
