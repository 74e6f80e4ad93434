#include "decode/perf/sideband_sweep.h"

#include "decode/perf/sideband_jit.h"
#include "model/catalog_reuse.h"
#include "symbols/jit_code.h"

/* A short program that runs again and again keeps its symbols. */
#define UNUSED_AGE 2

/* Each of these is a set. */
struct sweep_marks {
    struct map unused_files;
    struct map unused_modules; /* 1 + an id */
    struct map used_images;
};

static struct mapped_file *file_in(const struct string_entry *entry)
{
    return (struct mapped_file *)(uintptr_t)entry->value;
}

static void mark_mapped(const struct address_space *space)
{
    vector_each(mapping, &space->mappings)
        mapping->file->age = 0;
}

static void keep_file(const struct mapped_file *file, struct sweep_marks *marks)
{
    if (file->was_opened)
        map_remove(&marks->unused_modules, 1 + (uint64_t)file->id);
    map_put(&marks->used_images, (uintptr_t)file->image, true);
}

/* Several files can be one module, as the programs of BPF are. */
static void find_unused(struct sideband *sideband, struct sweep_marks *marks, struct map *functions)
{
    mark_mapped(&sideband->kernel);
    map_each(slot, &sideband->processes)
        mark_mapped((const struct address_space *)(uintptr_t)slot->value);

    vector_each(entry, &sideband->files.entries) {
        struct mapped_file *file = file_in(entry);
        file->age = sideband->shares_symbolizer && file->was_opened ? 0 : file->age + 1;
        if (file->age <= UNUSED_AGE)
            continue;

        map_put(&marks->unused_files, (uintptr_t)file, true);
        if (file->was_opened && file->id != NO_MODULE)
            map_put(&marks->unused_modules, 1 + (uint64_t)file->id, true);
        if (file->function)
            map_put(functions, file->function, true);
    }

    keep_file(&sideband->kernel_file, marks);
    vector_each(entry, &sideband->files.entries) {
        if (file_in(entry)->age <= UNUSED_AGE)
            keep_file(file_in(entry), marks);
    }
}

static bool is_jit_code(const struct catalog *catalog, uint32_t module)
{
    const char *path = catalog->modules.items[module].path;

    return path && (strcmp(path, JIT_MODULE_PATH) == 0 || sideband_jit_is_anonymous(path));
}

static void find_functions(const struct catalog *catalog, const struct map *unused_modules,
                           const struct map *idle, struct map *functions)
{
    for (uint32_t id = 0; id < catalog->functions.count; id++) {
        uint32_t module = catalog->functions.items[id].module;
        if (module != NO_MODULE && (map_get(unused_modules, 1 + (uint64_t)module) ||
                                    (map_get(idle, id) && is_jit_code(catalog, module))))
            map_put(functions, 1 + (uint64_t)id, true);
    }
}

struct sideband_sweep sideband_sweep(struct sideband *sideband, const struct map *idle)
{
    struct catalog *catalog = sideband->catalog;
    struct sweep_marks marks = {0};
    struct sideband_sweep sweep = {0};

    find_unused(sideband, &marks, &sweep.functions);
    if (!sideband->shares_symbolizer)
        find_functions(catalog, &marks.unused_modules, idle, &sweep.functions);

    string_map_remove_values(&sideband->files, &marks.unused_files);
    map_each(file, &marks.unused_files)
        sideband_free_file((struct mapped_file *)(uintptr_t)file->key);

    if (sweep.functions.count || marks.unused_modules.count) {
        memset(sideband->cache, 0, sizeof(*sideband->cache) << SIDEBAND_CACHE_BITS);
        string_map_remove_values(&sideband->jit.functions, &sweep.functions);
        symbolizer_forget(sideband->symbolizer, &marks.unused_modules, &sweep.functions);
        inlining_forget_chains(&sideband->inlining);
    }
    map_each(function, &sweep.functions)
        catalog_retire_function(catalog, (uint32_t)function->key - 1);
    map_each(module, &marks.unused_modules)
        catalog_retire_module(catalog, (uint32_t)module->key - 1);

    for (uint32_t module = 0; module < catalog->modules.count; module++)
        map_put(&marks.used_images, (uintptr_t)symbolizer_image(sideband->symbolizer, module),
                true);
    if (!sideband->shares_symbolizer)
        sweep.images = image_cache_give_up_others(sideband->images, &marks.used_images);

    map_free(&marks.unused_files);
    map_free(&marks.unused_modules);
    map_free(&marks.used_images);
    return sweep;
}
