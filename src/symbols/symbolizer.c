#include "symbols/symbolizer.h"

#include "base/map.h"
#include "base/string_map.h"
#include "model/event.h"
#include "model/recording.h"
#include "symbols/frame_index.h"
#include "symbols/given_images.h"
#include "symbols/late_lines.h"
#include "symbols/names.h"

#include <sys/stat.h>

/* Addresses with no symbol get a row each up to this many, and share one after that. */
#define MOST_UNNAMED 200000

struct named_module {
    struct image *image;
    struct map functions; /* from a start address to 1 + an id */
    struct map inlined;   /* the same from a struct inlined of the image */
    bool was_sought;      /* its image, by a symbolizer that follows */
};

struct symbolizer {
    struct catalog *catalog;
    struct image_cache *images;
    VECTOR(struct named_module) modules; /* by the catalog's id */
    struct named_module nowhere;
    /* These map to 1 + an id in the catalog. */
    struct string_map modules_by_file;
    struct string_map modules_by_inode;
    struct map modules_by_image;
    struct string_map labels;
    struct string_map inlined;

    size_t unnamed;
    bool is_shared;
    bool groups_unnamed;
    bool defers_lines;
    bool follows;
    bool trusts_paths;
    struct late_lines *late_lines; /* null until one is deferred */
};

struct symbolizer *symbolizer_create(struct catalog *catalog, struct image_cache *images)
{
    struct symbolizer *symbolizer = memory_new(struct symbolizer);

    symbolizer->catalog = catalog;
    symbolizer->images = images;
    return symbolizer;
}

void symbolizer_follow(struct symbolizer *symbolizer, bool trusts_paths)
{
    symbolizer->trusts_paths = trusts_paths;
    symbolizer->follows = true;
}

void symbolizer_group_unnamed(struct symbolizer *symbolizer)
{
    symbolizer->groups_unnamed = true;
}

void symbolizer_defer_lines(struct symbolizer *symbolizer)
{
    symbolizer->defers_lines = true;
}

void symbolizer_finish_lines(struct symbolizer *symbolizer)
{
    late_lines_finish(symbolizer->late_lines, symbolizer->catalog);
    symbolizer->late_lines = NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;

    symbolizer_finish_lines(symbolizer);
    vector_each(module, &symbolizer->modules) {
        map_free(&module->functions);
        map_free(&module->inlined);
    }
    vector_free(&symbolizer->modules);
    map_free(&symbolizer->nowhere.functions);
    string_map_free(&symbolizer->modules_by_file);
    string_map_free(&symbolizer->modules_by_inode);
    map_free(&symbolizer->modules_by_image);
    string_map_free(&symbolizer->labels);
    string_map_free(&symbolizer->inlined);
    free(symbolizer);
}

/* Without a build id, only the file itself tells a rebuilt binary from the one before. */
static uint64_t *slot_of_module(struct symbolizer *symbolizer, const struct module *module)
{
    struct stat status = {0};

    if (!module->build_id.size)
        stat(module->path, &status);
    return string_map_at_format(&symbolizer->modules_by_file, "%ju %jd.%ld %s %s",
                                (uintmax_t)status.st_ino, (intmax_t)status.st_mtim.tv_sec,
                                status.st_mtim.tv_nsec, build_id_hex(&module->build_id).text,
                                module->path);
}

/* Null unless other paths to the file are to lead to the same module. */
static uint64_t *slot_of_inode(struct symbolizer *symbolizer, const struct module *module,
                               const struct image *image)
{
    struct stat status;
    if (!symbolizer->is_shared || !image || !image->elf || stat(module->path, &status) != 0)
        return NULL;

    return string_map_at_format(&symbolizer->modules_by_inode, "%ju %ju %jd.%ld %s",
                                (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                                (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                build_id_hex(&image->build_id).text);
}

void symbolizer_share(struct symbolizer *symbolizer)
{
    symbolizer->is_shared = true;
    symbolizer->groups_unnamed = true;

    /* A source that patches a program has named its modules before the sampler starts. */
    for (size_t id = 0; id < symbolizer->modules.count; id++) {
        uint64_t *known = slot_of_inode(symbolizer, &symbolizer->catalog->modules.items[id],
                                        symbolizer->modules.items[id].image);
        if (known && !*known)
            *known = 1 + id;
    }
}

static uint32_t add_module(struct symbolizer *symbolizer, const struct module *module,
                           struct image *image)
{
    uint64_t *known = slot_of_inode(symbolizer, module, image);
    if (known && *known)
        return (uint32_t)*known - 1;

    uint32_t id = catalog_add_module(symbolizer->catalog, module);
    vector_reach(&symbolizer->modules, id)->image = image;
    if (known)
        *known = 1 + (uint64_t)id;
    return id;
}

static uint64_t *slot_of_label(struct symbolizer *symbolizer, const struct function *function)
{
    const char *name = function->name ? function->name : "";
    if (!function->is_inlined)
        return string_map_at(&symbolizer->labels, name);

    return string_map_at_format(&symbolizer->inlined, "%u %u %zu %s%s", function->module,
                                function->line, strlen(name), name,
                                function->file ? function->file : "");
}

struct image *symbolizer_find_recorded(struct image_cache *images, const struct module *module)
{
    bool was_asked_for = images->given.count || images->search.sysroot;
    if (module->build_id.size)
        return image_cache_fetch(images, module);

    struct image *image = was_asked_for ? image_cache_find(images, module, IGNORED_ERROR) : NULL;
    return image_cache_found_at_path(images, module, image) ? NULL : image;
}

void symbolizer_adopt(struct symbolizer *symbolizer)
{
    const struct catalog *catalog = symbolizer->catalog;

    for (size_t id = 0; id < catalog->modules.count; id++) {
        const struct module *module = &catalog->modules.items[id];
        struct image *image = symbolizer_find_recorded(symbolizer->images, module);

        vector_reach(&symbolizer->modules, id)->image = image;
        if (module->path)
            *slot_of_module(symbolizer, module) = 1 + id;
        if (image)
            map_put(&symbolizer->modules_by_image, (uintptr_t)image, 1 + id);
    }

    for (size_t id = 0; id < catalog->functions.count; id++) {
        const struct function *function = &catalog->functions.items[id];

        if (function->is_inlined || (function->module == NO_MODULE && !function->address))
            *slot_of_label(symbolizer, function) = 1 + id;
        else if (function->module != NO_MODULE)
            map_put(&vector_reach(&symbolizer->modules, function->module)->functions,
                    function->address, 1 + id);
        else
            map_put(&symbolizer->nowhere.functions, function->address, 1 + id);
    }
}

uint32_t symbolizer_module(struct symbolizer *symbolizer, const struct module *module)
{
    uint64_t *known = slot_of_module(symbolizer, module);
    if (*known || symbolizer->modules.count >= MOST_MODULES)
        return (uint32_t)*known - 1;

    struct error error;
    struct image *image = image_cache_find(symbolizer->images, module, &error);
    if (!image)
        diagnostics_warn(diagnostics_of(symbolizer->catalog), "binary-missing",
                         "{reason}; its functions are shown as addresses{path:as}", error.cause,
                         module->path ? module->path : "", "");
    *known = 1 + (uint64_t)add_module(symbolizer, module, image);
    return (uint32_t)*known - 1;
}

uint32_t symbolizer_module_of_image(struct symbolizer *symbolizer, const struct module *module,
                                    struct image *image)
{
    uint64_t known = image ? map_get(&symbolizer->modules_by_image, (uintptr_t)image)
                           : *slot_of_module(symbolizer, module);
    if (known || symbolizer->modules.count >= MOST_MODULES)
        return (uint32_t)known - 1;

    uint32_t id = add_module(symbolizer, module, image);
    if (image)
        map_put(&symbolizer->modules_by_image, (uintptr_t)image, 1 + (uint64_t)id);
    else
        *slot_of_module(symbolizer, module) = 1 + (uint64_t)id;
    return id;
}

void symbolizer_forget(struct symbolizer *symbolizer, const struct map *modules,
                       const struct map *functions)
{
    map_each(slot, functions) {
        const struct function *function = &symbolizer->catalog->functions.items[slot->key - 1];
        struct map *known = &vector_reach(&symbolizer->modules, function->module)->functions;

        if (map_get(known, function->address) == slot->key) {
            map_remove(known, function->address);
            symbolizer->unnamed -= !function->name && symbolizer->unnamed;
        }
    }

    map_each(slot, modules) {
        struct named_module *module = vector_reach(&symbolizer->modules, slot->key - 1);
        map_free(&module->functions);
        map_free(&module->inlined);
        *module = (struct named_module){0};
    }

    string_map_remove_values(&symbolizer->inlined, functions);
    vector_each(module, &symbolizer->modules)
        map_remove_values(&module->inlined, functions);
    string_map_remove_values(&symbolizer->modules_by_file, modules);
    string_map_remove_values(&symbolizer->modules_by_inode, modules);
    map_remove_values(&symbolizer->modules_by_image, modules);
}

struct image *symbolizer_image(const struct symbolizer *symbolizer, uint32_t module)
{
    return module < symbolizer->modules.count ? symbolizer->modules.items[module].image : NULL;
}

static void name_function(const struct symbol *symbol, struct function *function)
{
    text_replace(&function->name, name_demangle(symbol->name));
    function->address = symbol->address;
    function->is_inferred = symbol->is_inferred;
}

bool symbolizer_describe(struct image *image, struct function *function)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, function->address);
    if (!symbol)
        return false;

    struct source_place place = image_place_of_function(image, symbol->address);
    name_function(symbol, function);
    text_replace(&function->file, place.file);
    function->line = place.line;
    return true;
}

/* Only a separate debug file can be read while other threads use the binary. */
static bool can_defer_lines(struct symbolizer *symbolizer, const struct image *image)
{
    if (!symbolizer->defers_lines || !image->debug_elf)
        return false;
    if (!symbolizer->late_lines)
        symbolizer->late_lines = late_lines_start();
    return symbolizer->late_lines;
}

void symbolizer_prepare_lines(struct symbolizer *symbolizer, struct image *image)
{
    if (can_defer_lines(symbolizer, image))
        late_lines_ask(symbolizer->late_lines, image, 0, LATE_LINES_NO_FUNCTION);
}

static uint32_t find_function(struct symbolizer *symbolizer, uint32_t module, uint64_t address)
{
    struct named_module *named =
        module == NO_MODULE ? &symbolizer->nowhere : vector_reach(&symbolizer->modules, module);
    const struct symbol *symbol =
        named->image ? symbol_table_find(&named->image->symbols, address) : NULL;
    if (!symbol && named->image && symbolizer->groups_unnamed)
        address = frame_index_function_start(named->image, address);

    struct function function = {.module = module, .address = symbol ? symbol->address : address};

    uint64_t known = map_get(&named->functions, function.address);
    if (known)
        return (uint32_t)known - 1;
    if (symbolizer->catalog->functions.count + 1 >= MOST_FUNCTIONS ||
        (!symbol && (symbolizer->unnamed >= MOST_UNNAMED || (!address && module == NO_MODULE))))
        return symbolizer_label(symbolizer, "[unknown]");
    symbolizer->unnamed += !symbol;

    bool is_deferred = symbol && can_defer_lines(symbolizer, named->image);
    if (is_deferred || (symbol && symbolizer->is_shared && named->image->is_packaged))
        name_function(symbol, &function);
    else if (symbol)
        symbolizer_describe(named->image, &function);

    uint32_t id = catalog_add_function(symbolizer->catalog, &function);
    if (is_deferred)
        late_lines_ask(symbolizer->late_lines, named->image, function.address, id);
    map_put(&named->functions, function.address, 1 + (uint64_t)id);
    free(function.name);
    free(function.file);
    return id;
}

uint32_t symbolizer_address(struct symbolizer *symbolizer, uint64_t address)
{
    return find_function(symbolizer, NO_MODULE, address);
}

uint32_t symbolizer_function_in(struct symbolizer *symbolizer, struct image *image,
                                uint64_t address)
{
    uint32_t module = symbolizer_module_of_image(
        symbolizer, &(struct module){image->path, image->build_id}, image);

    return find_function(symbolizer, module, address);
}

void symbolizer_warn_of_rival(struct diagnostics *diagnostics, const struct image *one,
                              const struct image *other)
{
    struct error error;

    /* In one order, so that a pair gets one warning. */
    bool is_first = strcmp(one->path, other->path) < 0;
    given_images_refuse_pair(is_first ? one : other, is_first ? other : one, &error);
    diagnostics_warn(diagnostics, "binaries-overlap",
                     "{reason}, so those addresses have no names; pass only the one that ran",
                     error.cause);
}

/* Of a bare address with no symbol; the address itself, unless just one given image has it. */
static uint64_t start_of_unnamed(const struct image_cache *images, uint64_t address)
{
    uint64_t start = address;
    size_t holders = 0;

    vector_each(image, &images->given) {
        uint64_t bias = map_get(&images->biases, (uintptr_t)*image);
        if (image_has_code_at(*image, address - bias)) {
            start = bias + frame_index_function_start(*image, address - bias);
            holders++;
        }
    }
    return holders == 1 ? start : address;
}

uint32_t symbolizer_locate(struct symbolizer *symbolizer, uint64_t address, uint32_t *offset)
{
    struct given_address place = given_images_locate(symbolizer->images, address);
    const struct image *rival =
        place.image ? given_images_rival(symbolizer->images, place.image) : NULL;

    if (rival)
        symbolizer_warn_of_rival(diagnostics_of(symbolizer->catalog), place.image, rival);
    if (place.image && !rival) {
        *offset = (uint32_t)MIN(place.address - place.symbol->address, NO_OFFSET);
        return symbolizer_function_in(symbolizer, place.image, place.address);
    }

    uint64_t start = start_of_unnamed(symbolizer->images, address);
    uint32_t id = find_function(symbolizer, NO_MODULE, start);
    *offset =
        symbolizer->catalog->functions.items[id].name ? NO_OFFSET : (uint32_t)(address - start);
    return id;
}

uint32_t symbolizer_function(struct symbolizer *symbolizer, uint32_t module, uint64_t address)
{
    uint32_t unused;

    return module == NO_MODULE ? symbolizer_locate(symbolizer, address, &unused)
                               : find_function(symbolizer, module, address);
}

static uint32_t find_label(struct symbolizer *symbolizer, const struct function *function)
{
    uint64_t *known = slot_of_label(symbolizer, function);

    if (!*known)
        *known = 1 + (uint64_t)catalog_add_function(symbolizer->catalog, function);
    return (uint32_t)*known - 1;
}

/* Null if a function's addresses may not be those of its module's image. */
static struct image *image_holding(struct symbolizer *symbolizer, const struct function *function)
{
    struct named_module *module = vector_reach(&symbolizer->modules, function->module);
    if (!symbolizer->follows)
        return module->image;

    const struct module *recorded = &symbolizer->catalog->modules.items[function->module];
    if (!module->was_sought)
        module->image = symbolizer->trusts_paths
                            ? image_cache_find(symbolizer->images, recorded, IGNORED_ERROR)
                            : symbolizer_find_recorded(symbolizer->images, recorded);
    module->was_sought = true;

    /* A kernel that was moved is recorded where it ran. */
    const struct symbol *symbol =
        module->image ? symbol_table_find(&module->image->symbols, function->address) : NULL;
    return symbol && symbol->address == function->address ? module->image : NULL;
}

static uint32_t find_inlined(struct symbolizer *symbolizer, uint32_t module,
                             const struct inlined *inlined)
{
    struct map *known = &symbolizer->modules.items[module].inlined;

    if (!map_get(known, (uintptr_t)inlined)) {
        AUTO_FREE char *name = name_demangle(inlined->name);
        struct function entry = {.name = name,
                                 .module = module,
                                 .file = inlined->place.file,
                                 .line = inlined->place.line,
                                 .is_inlined = true};
        map_put(known, (uintptr_t)inlined, 1 + (uint64_t)find_label(symbolizer, &entry));
    }
    return (uint32_t)map_get(known, (uintptr_t)inlined) - 1;
}

void symbolizer_inlined(struct symbolizer *symbolizer, uint32_t function, uint64_t address,
                        id_list *chain)
{
    const struct function *holder = &symbolizer->catalog->functions.items[function];
    uint32_t module = holder->module;
    struct image *image = module == NO_MODULE ? NULL : image_holding(symbolizer, holder);
    AUTO_FREE inlined_list found = {0};

    if (image && !(symbolizer->is_shared && image->is_packaged) &&
        symbolizer->catalog->functions.count + MOST_INLINED < MOST_FUNCTIONS)
        image_inlined_at(image, address, &found);
    vector_each(inlined, &found)
        vector_push(chain, find_inlined(symbolizer, module, *inlined));
}

uint32_t symbolizer_label(struct symbolizer *symbolizer, const char *name)
{
    return find_label(symbolizer, &(struct function){.name = (char *)name, .module = NO_MODULE});
}
