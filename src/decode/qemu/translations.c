#include "decode/qemu/translations.h"

#include "model/interrupt.h"
#include "symbols/given_images.h"
#include "symbols/thumb.h"

#include <assert.h>
#include <gelf.h>

/* QEMU's own limit is 512. */
#define MOST_INSTRUCTIONS 4095

#define RESET_VECTOR 1
#define MOST_VECTORS 512
#define FIRST_WIDE_THUMB 0xe800
#define AARCH64_VECTOR_SIZE 0x80
#define ARM_VECTORS_SIZE 0x20
#define SMALLEST_ARM_PAGE 1024

static void read_vector_table(struct qemu_translations *translations, const struct image *image)
{
    uint64_t bias = given_images_bias(translations->images.cache, image);
    uint64_t reset;

    if (image->machine != EM_ARM || !thumb_find_handler(image, RESET_VECTOR, &reset))
        return;

    translations->is_cortex_m = true;
    for (unsigned number = RESET_VECTOR + 1; number < MOST_VECTORS; number++) {
        uint64_t address = 0;
        bool is_thumb = thumb_find_handler(image, number, &address);
        const struct symbol *symbol = symbol_table_find(&image->symbols, address);

        /* Nothing says where the table ends. The reserved entries may hold anything. */
        if (!is_thumb || !symbol || symbol->address != address) {
            if (address && number >= INTERRUPT_FIRST_IRQ)
                break;
            continue;
        }

        bool is_shared = map_get(&translations->vectors, address + bias);
        if (address != reset)
            map_put(&translations->vectors, address + bias,
                    1 + (is_shared ? INTERRUPT_UNNUMBERED : number));
    }
}

void qemu_translations_start(struct qemu_translations *translations)
{
    vector_each(image, &translations->images.cache->given) {
        if (translations->is_system)
            read_vector_table(translations, *image);
    }
}

static struct bytes next_instruction(struct bytes *code)
{
    size_t size = bytes_fixed(code, 1);
    const uint8_t *start = bytes_take(code, size);

    return bytes_over(start, start ? size : 0);
}

/*
 * QEMU 7.2 adds a page's last halfword to the Thumb instruction before it. Where that makes the
 * block look like Arm code, the plugin cannot put it right: only the image tells.
 */
static bool has_lookahead(const struct qemu_translations *translations,
                          const struct qemu_translation *translation, struct bytes instruction,
                          uint64_t address)
{
    const struct image *image = translation->origin.image;

    if (translations->family != QEMU_ARM || bytes_left(&instruction) != 4 ||
        (address + 4) % SMALLEST_ARM_PAGE || bytes_fixed(&instruction, 2) >= FIRST_WIDE_THUMB)
        return false;
    return image && image->mapped_code.count
               ? image_is_thumb_at(image, address - translation->origin.bias)
               : translations->is_cortex_m;
}

static struct bytes next_mended_instruction(const struct qemu_translations *translations,
                                            const struct qemu_translation *translation,
                                            struct bytes *code, uint64_t address)
{
    struct bytes instruction = next_instruction(code);

    if (has_lookahead(translations, translation, instruction, address))
        instruction.end -= 2;
    return instruction;
}

/* QEMU does not say which of its instruction sets an Arm processor is running. */
static effect_reader *choose_arm_reader(const struct qemu_translations *translations,
                                        const struct qemu_translation *translation)
{
    const struct image *image = translation->origin.image;
    bool may_be_thumb = true;
    bool is_all_unconditional = true;

    uint64_t address = translation->address;
    for (struct bytes code = translation->code; bytes_left(&code); address += 4) {
        struct bytes instruction =
            next_mended_instruction(translations, translation, &code, address);
        if (bytes_left(&instruction) != 4 || translation->address % 4)
            return qemu_effect_of_thumb;

        uint64_t word = bytes_fixed(&instruction, 4);
        may_be_thumb = may_be_thumb && (word & 0xffff) >= FIRST_WIDE_THUMB;
        is_all_unconditional = is_all_unconditional && word >> 28 == 0xe;
    }

    if (translations->family == QEMU_AARCH64 && !(image && image->machine == EM_ARM))
        return qemu_effect_of_aarch64;
    if (!may_be_thumb || translations->is_cortex_m)
        return may_be_thumb ? qemu_effect_of_thumb : qemu_effect_of_arm;
    if (image && image->mapped_code.count)
        return image_is_thumb_at(image, translation->address - translation->origin.bias)
                   ? qemu_effect_of_thumb
                   : qemu_effect_of_arm;
    return is_all_unconditional ? qemu_effect_of_arm : qemu_effect_of_thumb;
}

static effect_reader *choose_reader(const struct qemu_translations *translations,
                                    const struct qemu_translation *translation)
{
    switch (translations->family) {
    case QEMU_ARM:
    case QEMU_AARCH64:
        return choose_arm_reader(translations, translation);
    case QEMU_RISCV32:
    case QEMU_RISCV64:
        return qemu_effect_of_riscv;
    default:
        return qemu_effect_of_x86;
    }
}

/* A 64-bit processor may run a 32-bit image. */
static bool is_wide(const struct qemu_translations *translations, const struct image *image)
{
    if (image && image->elf)
        return gelf_getclass(image->elf) == ELFCLASS64 || image->machine == EM_X86_64;
    return translations->family == QEMU_RISCV64 || translations->family == QEMU_X86_64;
}

static struct flow_routine *routine_of(struct qemu_translations *translations,
                                       const struct qemu_piece *piece, struct image *image,
                                       const struct symbol *symbol, uint64_t linked)
{
    uintptr_t key = symbol ? (uintptr_t)symbol : (uintptr_t)piece;
    struct flow_routine *routine = map_get_pointer(&translations->routines, key);
    GElf_Ehdr header;
    if (routine)
        return routine;

    routine = memory_new(struct flow_routine);
    *routine = (struct flow_routine){image, symbol ? symbol->address : linked, symbol != NULL};
    routine->is_cold = symbol && strstr(symbol->name, ".cold");
    routine->starts_program =
        image && image->elf && gelf_getehdr(image->elf, &header) && header.e_entry &&
        header.e_entry - (image->machine == EM_ARM ? header.e_entry & 1 : 0) == routine->linked;
    map_put(&translations->routines, key, (uintptr_t)routine);
    return routine;
}

static uint8_t traits_at(const struct qemu_translations *translations,
                         const struct qemu_translation *translation, const struct flow_block *block)
{
    bool is_known = map_get(&translations->vectors, block->address);
    bool has_pages = translations->is_system && !translations->is_cortex_m;
    bool is_in_table = translation->read_effect == qemu_effect_of_aarch64
                           ? block->address % AARCH64_VECTOR_SIZE == 0
                           : translation->read_effect == qemu_effect_of_arm &&
                                 (block->address & 0xffff) < ARM_VECTORS_SIZE;

    return (is_known ? BLOCK_IS_VECTOR : 0) | (has_pages ? BLOCK_MAY_BE_ALIAS : 0) |
           (block->is_entry || (has_pages && is_in_table) ? BLOCK_MAY_BE_VECTOR : 0);
}

static struct qemu_piece *add_piece(struct qemu_translations *translations,
                                    const struct qemu_translation *translation,
                                    const struct symbol *symbol, uint64_t address)
{
    struct qemu_piece *piece = memory_new(struct qemu_piece);
    struct flow_block *block = &piece->block;
    uint64_t linked = address - translation->origin.bias;

    piece->index = (uint32_t)vector_push(&translations->pieces, piece);
    piece->different = translation->origin.different;
    block->address = address;
    block->routine = routine_of(translations, piece, translation->origin.image, symbol, linked);
    block->offset = (uint32_t)(linked - block->routine->linked);
    block->is_entry = symbol && !block->offset && !block->routine->is_cold;
    block->traits = traits_at(translations, translation, block);
    return piece;
}

static void add_instruction(struct qemu_piece *piece, const struct qemu_effect *effect, size_t size)
{
    struct flow_block *block = &piece->block;
    struct stack_growth *growth = &piece->growth;
    bool is_call =
        effect->ending == FLOW_ENDS_IN_CALL || effect->ending == FLOW_ENDS_IN_INDIRECT_CALL;

    block->instructions++;
    block->size += (uint16_t)size;
    block->last_size = (uint8_t)size;
    block->ending = (uint8_t)effect->ending;
    block->target = effect->target;
    block->restores_stack |= effect->stack == STACK_RESTORED;
    block->traits |= (effect->is_conditional ? BLOCK_IS_CONDITIONAL : 0) |
                     (effect->stack == STACK_LOADED ? BLOCK_LOADS_STACK : 0);
    if (effect->ending == FLOW_ENDS_ANYWHERE)
        block->traits = (block->traits & ~BLOCK_FORGES_RETURN) |
                        (effect->forges_return ? BLOCK_FORGES_RETURN : 0);

    piece->moves_stack |= effect->growth || effect->stack != STACK_BY_CONSTANT;
    growth->total += effect->growth;
    growth->peak = MAX(growth->peak, growth->total);
    growth->by_call = is_call ? effect->growth : 0;
    growth->is_unknown |= effect->stack == STACK_BY_UNKNOWN || effect->stack == STACK_LOADED;
    growth->restores |= effect->stack == STACK_RESTORED;
}

static struct qemu_piece *make_pieces(struct qemu_translations *translations,
                                      const struct qemu_translation *translation, uint32_t skipped,
                                      uint32_t count)
{
    struct image *image = translation->origin.image;
    struct qemu_context context = {.is_wide = is_wide(translations, image)};
    struct bytes code = translation->code;
    uint64_t address = translation->address;
    const struct symbol *current = NULL;
    struct qemu_piece *first = NULL;
    struct qemu_piece *last = NULL;

    for (uint32_t i = 0; i < skipped + count; i++) {
        struct bytes instruction =
            next_mended_instruction(translations, translation, &code, address);
        struct qemu_effect effect = translation->read_effect(instruction, address, &context);
        uint64_t linked = address - translation->origin.bias;

        address += bytes_left(&instruction);
        if (i < skipped)
            continue;

        uint64_t start = address - bytes_left(&instruction);
        const struct symbol *symbol = image ? symbol_table_find(&image->symbols, linked) : NULL;
        landmark_set landmarks = landmarks_at(translations->landmarks, image, linked, start);
        if (!last || symbol != current || landmarks || last->block.ending != FLOW_ENDS_ANYWHERE) {
            struct qemu_piece *piece = add_piece(translations, translation, symbol, start);
            *(last ? &last->following : &first) = piece;
            piece->landmarks = landmarks;
            last = piece;
            current = symbol;
        }
        add_instruction(last, &effect, bytes_left(&instruction));
    }

    assert(first);
    first->is_plain = first == last && !first->landmarks &&
                      !(first->block.traits & BLOCK_LOADS_STACK) &&
                      !(first->block.routine->starts_program && !first->block.offset);
    return first;
}

static bool read_translation(struct qemu_translations *translations, struct bytes *table)
{
    struct qemu_translation translation = {.address = bytes_fixed(table, 8)};

    translation.instructions = (uint32_t)bytes_fixed(table, 2);
    translation.code = *table;
    for (uint32_t i = 0; i < translation.instructions && !table->failed; i++) {
        struct bytes instruction = next_instruction(table);
        table->failed |= bytes_left(&instruction) > QEMU_LONGEST_INSTRUCTION;
    }
    translation.code.end = table->next;
    if (table->failed || !translation.instructions || translation.instructions > MOST_INSTRUCTIONS)
        return false;

    translation.origin =
        qemu_images_find(&translations->images, translation.address, translation.code);
    translation.read_effect = choose_reader(translations, &translation);
    vector_push(&translations->list, translation);
    vector_push(&translations->firsts,
                make_pieces(translations, &translation, 0, translation.instructions));
    return true;
}

static bool read_mapping(struct qemu_translations *translations, struct bytes *table)
{
    uint64_t start = bytes_fixed(table, 8);
    uint64_t end = bytes_fixed(table, 8);
    uint64_t offset = bytes_fixed(table, 8);
    size_t length = bytes_fixed(table, 2);
    const uint8_t *name = bytes_take(table, length);
    if (table->failed)
        return false;

    AUTO_FREE char *path = text_copy_bytes(name, length);
    qemu_images_map(&translations->images, start, end, offset, path);
    return true;
}

bool qemu_translations_read(struct qemu_translations *translations, struct bytes table)
{
    bool ok = true;

    while (ok && bytes_left(&table)) {
        uint64_t kind = bytes_fixed(&table, 1);
        ok = kind == QEMU_ENTRY_TRANSLATION
                 ? read_translation(translations, &table)
                 : kind == QEMU_ENTRY_MAPPING && read_mapping(translations, &table);
    }
    return ok;
}

struct qemu_piece *qemu_translations_part(struct qemu_translations *translations, uint32_t index,
                                          uint32_t skipped, uint32_t count)
{
    uint64_t key = (uint64_t)index << 32 | skipped << 16 | count;

    if (!map_get(&translations->parts, key))
        map_put(
            &translations->parts, key,
            (uintptr_t)make_pieces(translations, &translations->list.items[index], skipped, count));
    return map_get_pointer(&translations->parts, key);
}

void qemu_translations_note_vector(struct qemu_translations *translations, struct flow_block *block)
{
    block->traits |= BLOCK_IS_VECTOR;
    if (!map_get(&translations->vectors, block->address))
        map_put(&translations->vectors, block->address, 1 + INTERRUPT_UNNUMBERED);
}

void qemu_translations_free(struct qemu_translations *translations)
{
    vector_each(piece, &translations->pieces)
        free(*piece);
    vector_free(&translations->pieces);
    vector_free(&translations->firsts);
    vector_free(&translations->list);
    vector_free(&translations->images.mappings);
    map_free(&translations->parts);
    map_free_with_values(&translations->routines);
    map_free(&translations->vectors);
}
