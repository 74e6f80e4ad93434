#include "symbols/symbolizer.h"

#include "base/map.h"
#include "model/event.h"
#include "os/files.h"
#include "symbols/given_images.h"
#include "symbols/names.h"

#include <sys/stat.h>

/* Addresses with no symbol get a row each up to this many, and share one after that. */
#define MOST_UNNAMED 200000

struct named_module {
    struct image *image;
    struct map functions; /* from a start address to 1 + an id */
};

struct namer {
    struct catalog *catalog;
    struct library *library;
    VECTOR(struct named_module) modules; /* by the catalog's id */
    struct named_module nowhere;
    struct map module_ids;
    struct map labels; /* and inlined functions: from key_of_label() to 1 + an id */
    size_t unnamed;
};

struct namer *namer_create(struct catalog *catalog, struct library *library)
{
    struct namer *namer = memory_new(struct namer);

    namer->catalog = catalog;
    namer->library = library;
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;

    vector_each(module, &namer->modules)
        map_free(&module->functions);
    vector_free(&namer->modules);
    map_free(&namer->nowhere.functions);
    map_free(&namer->module_ids);
    map_free(&namer->labels);
    free(namer);
}

/* Without a build id, only the file itself tells a rebuilt binary from the one before. */
static uint64_t identity_of(const struct module *module)
{
    struct stat status;
    uint64_t version = 0;

    if (!module->build_id.size && stat(module->path, &status) == 0)
        version = status.st_ino ^ (uint64_t)status.st_mtim.tv_sec << 30 ^
                  (uint64_t)status.st_mtim.tv_nsec;
    struct build_id_hex hex = build_id_hex(&module->build_id);
    return map_key_of_text(map_key_of_text(version, hex.text), module->path);
}

static uint32_t add_module(struct namer *namer, uint64_t key, const struct module *module,
                           struct image *image)
{
    uint32_t id = catalog_add_module(namer->catalog, module);

    vector_reach(&namer->modules, id)->image = image;
    map_put(&namer->module_ids, key, 1 + (uint64_t)id);
    return id;
}

static uint64_t key_of_label(const struct function *function)
{
    uint64_t place = (uint64_t)function->module << 32 | function->line;
    return map_key_of_text(map_key_of_text(place, function->file), function->name);
}

struct image *namer_find_recorded(struct library *library, const struct module *module)
{
    struct error unused;
    bool was_asked_for = library->given.count || library->search.sysroot;
    if (module->build_id.size)
        return library_find(library, module, &unused);

    struct image *image = was_asked_for ? library_find(library, module, &unused) : NULL;
    bool was_only_found = image && !image->is_copy && strcmp(image->path, module->path) == 0 &&
                          image != library_find_given(library, module);
    return was_only_found ? NULL : image;
}

void namer_adopt(struct namer *namer)
{
    const struct catalog *catalog = namer->catalog;

    for (size_t id = 0; id < catalog->modules.count; id++) {
        const struct module *module = &catalog->modules.items[id];
        struct image *image = namer_find_recorded(namer->library, module);

        vector_reach(&namer->modules, id)->image = image;
        if (module->path)
            map_put(&namer->module_ids, identity_of(module), 1 + id);
        if (image)
            map_put(&namer->module_ids, (uintptr_t)image, 1 + id);
    }

    for (size_t id = 0; id < catalog->functions.count; id++) {
        const struct function *function = &catalog->functions.items[id];

        if (function->is_inlined || (function->module == NO_MODULE && !function->address))
            map_put(&namer->labels, key_of_label(function), 1 + id);
        else if (function->module != NO_MODULE)
            map_put(&vector_reach(&namer->modules, function->module)->functions, function->address,
                    1 + id);
        else
            map_put(&namer->nowhere.functions, function->address, 1 + id);
    }
}

uint32_t namer_module(struct namer *namer, const struct module *module)
{
    uint64_t key = identity_of(module);
    uint64_t known = map_get(&namer->module_ids, key);
    if (known || namer->modules.count >= MOST_MODULES)
        return (uint32_t)known - 1;

    struct error error;
    struct image *image = library_find(namer->library, module, &error);
    if (!image)
        catalog_warn(namer->catalog, "%s; its functions are shown as addresses", error.cause);
    return add_module(namer, key, module, image);
}

uint32_t namer_module_of_image(struct namer *namer, const struct module *module,
                               struct image *image)
{
    uint64_t known = map_get(&namer->module_ids, (uintptr_t)image);
    if (known || namer->modules.count >= MOST_MODULES)
        return (uint32_t)known - 1;
    return add_module(namer, (uintptr_t)image, module, image);
}

struct image *namer_image(const struct namer *namer, uint32_t module)
{
    return module < namer->modules.count ? namer->modules.items[module].image : NULL;
}

bool namer_describe(struct image *image, struct function *function)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, function->address);
    if (!symbol)
        return false;

    struct source_place place = image_place_of_function(image, symbol->address);
    text_replace(&function->name, name_demangle(symbol->name));
    text_replace(&function->file, place.file);
    function->address = symbol->address;
    function->line = place.line;
    function->is_inferred = symbol->is_inferred;
    return true;
}

static uint32_t find_function(struct namer *namer, uint32_t module, uint64_t address)
{
    struct named_module *named =
        module == NO_MODULE ? &namer->nowhere : vector_reach(&namer->modules, module);
    const struct symbol *symbol =
        named->image ? symbol_table_find(&named->image->symbols, address) : NULL;
    struct function function = {.module = module, .address = symbol ? symbol->address : address};

    uint64_t known = map_get(&named->functions, function.address);
    if (known)
        return (uint32_t)known - 1;
    if (namer->catalog->functions.count + 1 >= MOST_FUNCTIONS ||
        (!symbol && (++namer->unnamed > MOST_UNNAMED || (!address && module == NO_MODULE))))
        return namer_label(namer, "[unknown]");

    if (symbol)
        namer_describe(named->image, &function);
    uint32_t id = catalog_add_function(namer->catalog, &function);
    map_put(&named->functions, function.address, 1 + (uint64_t)id);
    free(function.name);
    free(function.file);
    return id;
}

uint32_t namer_function_in(struct namer *namer, struct image *image, uint64_t address)
{
    uint64_t key = (uintptr_t)image;

    if (!map_get(&namer->module_ids, key))
        add_module(namer, key, &(struct module){image->path, image->build_id}, image);
    return find_function(namer, (uint32_t)map_get(&namer->module_ids, key) - 1, address);
}

void namer_warn_of_rival(struct catalog *catalog, const struct image *one,
                         const struct image *other)
{
    struct error error;

    /* In one order, so that a pair gets one warning. */
    bool is_first = strcmp(one->path, other->path) < 0;
    given_refuse_pair(is_first ? one : other, is_first ? other : one, &error);
    catalog_warn(catalog, "%s, so those addresses have no names; pass only the one that ran",
                 error.cause);
}

uint32_t namer_locate(struct namer *namer, uint64_t address, uint32_t *offset)
{
    struct given_place place = given_locate(namer->library, address);
    const struct image *rival = place.image ? given_rival(namer->library, place.image) : NULL;

    if (rival)
        namer_warn_of_rival(namer->catalog, place.image, rival);
    if (place.image && !rival) {
        *offset = (uint32_t)MIN(place.address - place.symbol->address, NO_OFFSET);
        return namer_function_in(namer, place.image, place.address);
    }

    uint32_t id = find_function(namer, NO_MODULE, address);
    *offset = namer->catalog->functions.items[id].name ? NO_OFFSET : 0;
    return id;
}

uint32_t namer_function(struct namer *namer, uint32_t module, uint64_t address)
{
    uint32_t unused;

    return module == NO_MODULE ? namer_locate(namer, address, &unused)
                               : find_function(namer, module, address);
}

static uint32_t find_label(struct namer *namer, const struct function *function)
{
    uint64_t key = key_of_label(function);

    if (!map_get(&namer->labels, key))
        map_put(&namer->labels, key, 1 + (uint64_t)catalog_add_function(namer->catalog, function));
    return (uint32_t)map_get(&namer->labels, key) - 1;
}

void namer_inlined(struct namer *namer, uint32_t function, uint64_t address, id_list *chain)
{
    uint32_t module = namer->catalog->functions.items[function].module;
    struct image *image = namer_image(namer, module);
    inlined_list found = {0};

    if (image && namer->catalog->functions.count + MOST_INLINED < MOST_FUNCTIONS)
        image_inlined_at(image, address, &found);
    vector_each(inlined, &found) {
        struct function entry = {
            .name = name_demangle(inlined->name),
            .module = module,
            .file = inlined->place.file,
            .line = inlined->place.line,
            .is_inlined = true,
        };
        vector_push(chain, find_label(namer, &entry));
        free(entry.name);
        free(entry.file);
    }
    vector_free(&found);
}

uint32_t namer_label(struct namer *namer, const char *name)
{
    return find_label(namer, &(struct function){.name = (char *)name, .module = NO_MODULE});
}
