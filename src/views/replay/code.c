#include "views/replay/code.h"

#include "os/files.h"
#include "symbols/disassembly.h"
#include "symbols/names.h"

#include <inttypes.h>

struct module_code {
    bool was_sought;
    struct image *image;               /* or null */
    struct disassembler *disassembler; /* or null */
};

struct replay_code {
    const struct catalog *catalog;
    struct image_cache *images;
    VECTOR(struct module_code) modules;
    VECTOR(struct map) blocks; /* by function, then by offset and size */
    VECTOR(code_line_list *) lists;
    const char *last_source;
};

struct replay_code *replay_code_create(const struct catalog *catalog, struct image_cache *images)
{
    struct replay_code *code = memory_new(struct replay_code);

    code->catalog = catalog;
    code->images = images;
    return code;
}

static struct module_code module_of(struct replay_code *code, uint32_t id)
{
    struct error unused;
    if (id == NO_MODULE)
        return (struct module_code){0};

    struct module_code *module = vector_reach(&code->modules, id);
    if (!module->was_sought) {
        module->was_sought = true;
        module->image = image_cache_find(code->images, &code->catalog->modules.items[id], &unused);
        if (module->image)
            module->disassembler = disassembler_create(module->image->machine, false, &unused);
    }
    return *module;
}

static char *describe(const struct image *image, uint64_t address,
                      const struct instruction *instruction)
{
    char *text = text_format("%" PRIx64 ":  %s", address, instruction->text);
    const struct symbol *target =
        instruction->target ? symbol_table_find(&image->symbols, instruction->target) : NULL;

    if (target && target != symbol_table_find(&image->symbols, address)) {
        AUTO_FREE char *name = name_demangle(target->name);
        text_append(&text, "  ", name);
    }
    return text;
}

static void list_block(struct module_code module, uint64_t address, uint64_t size,
                       code_line_list *lines)
{
    uint64_t offset;
    uint64_t end = address + size;
    struct bytes bytes =
        module.disassembler ? image_bytes_at(module.image, address, &offset) : bytes_over(NULL, 0);
    struct source_place last = {0};

    while (address < end && bytes_left(&bytes)) {
        struct instruction instruction = disassembler_decode(module.disassembler, bytes, address);
        struct source_place place = image_place_at(module.image, address);

        if (place.file &&
            (!last.file || place.line != last.line || strcmp(place.file, last.file) != 0))
            vector_push(lines, (struct code_line){text_format("%s:%u", path_base(place.file),
                                                              (unsigned)place.line),
                                                  true});
        vector_push(lines, (struct code_line){describe(module.image, address, &instruction)});
        free(last.file);
        last = place;
        address += instruction.size;
        bytes_take(&bytes, MIN(instruction.size, bytes_left(&bytes)));
    }
    free(last.file);
    if (address < end)
        vector_push(lines,
                    (struct code_line){text_format("%" PRIx64 ":  (%" PRIu64 " bytes that no "
                                                   "binary holds)",
                                                   address, end - address)});
}

const code_line_list *replay_code_of(struct replay_code *code, uint32_t function, uint32_t offset,
                                     uint64_t size)
{
    struct map *blocks = vector_reach(&code->blocks, function);
    uint64_t key = size << 32 | offset;
    code_line_list *lines = map_get_pointer(blocks, key);
    if (lines)
        return lines;

    const struct function *owner = &code->catalog->functions.items[function];
    lines = memory_new(code_line_list);
    list_block(module_of(code, owner->module), owner->address + offset, size, lines);
    map_put(blocks, key, (uintptr_t)lines);
    vector_push(&code->lists, lines);
    return lines;
}

bool replay_code_moves_to(struct replay_code *code, const struct code_line *line)
{
    bool is_other = !code->last_source || strcmp(code->last_source, line->text) != 0;

    code->last_source = line->text;
    return is_other;
}

void replay_code_free(struct replay_code *code)
{
    if (!code)
        return;

    vector_each(list, &code->lists) {
        vector_each(line, *list)
            free(line->text);
        vector_free(*list);
        free(*list);
    }
    vector_each(blocks, &code->blocks)
        map_free(blocks);
    vector_each(module, &code->modules) {
        if (module->disassembler)
            disassembler_free(module->disassembler);
    }
    vector_free(&code->lists);
    vector_free(&code->blocks);
    vector_free(&code->modules);
    free(code);
}
