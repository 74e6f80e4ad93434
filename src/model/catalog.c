#include "model/catalog.h"

#include "base/bytes.h"
#include "model/recording.h"

#include <inttypes.h>
#include <stdio.h>

struct catalog *catalog_create(void)
{
    struct recording *recording = memory_new(struct recording);

    pthread_mutex_init(&recording->catalog.lock, NULL);
    pthread_mutex_init(&recording->diagnostics.lock, NULL);
    pthread_mutex_init(&recording->metadata.lock, NULL);
    return &recording->catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;

    vector_each(type, &catalog->types) {
        free((*type)->source);
        free((*type)->event);
        free(*type);
    }
    vector_each(module, &catalog->modules)
        free(module->path);
    vector_each(function, &catalog->functions) {
        free(function->name);
        free(function->file);
    }
    vector_each(thread, &catalog->threads)
        free(thread->name);
    vector_each(phase, &catalog->phases)
        free(phase->name);

    vector_free(&catalog->types);
    vector_free(&catalog->tracks);
    vector_free(&catalog->modules);
    vector_free(&catalog->functions);
    vector_free(&catalog->sites);
    vector_free(&catalog->threads);
    vector_free(&catalog->phases);
    vector_free(&catalog->track_changes);
    vector_free(&catalog->function_changes);
    vector_free(&catalog->retired_modules);
    vector_free(&catalog->retired_functions);
    vector_free(&catalog->retired_threads);
    vector_free(&catalog->retired_tracks);
    map_free(&catalog->threads_by_tid);
    diagnostics_free(diagnostics_of(catalog));
    message_list_free(&metadata_of(catalog)->entries);
    free(catalog);
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module *module)
{
    struct module copy = *module;
    copy.path = text_copy(module->path);

    pthread_mutex_lock(&catalog->lock);
    size_t id = catalog_place(&catalog->modules, &catalog->retired_modules, copy);
    pthread_mutex_unlock(&catalog->lock);
    return (uint32_t)id;
}

uint32_t catalog_add_function(struct catalog *catalog, const struct function *function)
{
    struct function copy = *function;
    copy.name = text_copy(function->name);
    copy.file = text_copy(function->file);

    pthread_mutex_lock(&catalog->lock);
    size_t id = catalog_place(&catalog->functions, &catalog->retired_functions, copy);
    pthread_mutex_unlock(&catalog->lock);
    return (uint32_t)id;
}

size_t catalog_count_counted(const struct catalog *catalog)
{
    size_t count = 0;

    vector_each(function, &catalog->functions)
        count += function->is_counted;
    return count;
}

void catalog_mark_counted(struct catalog *catalog, uint32_t function)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->functions.items[function].is_counted = true;
    vector_push(&catalog->function_changes, function);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_name_function(struct catalog *catalog, uint32_t function, const char *name,
                           uint32_t module)
{
    pthread_mutex_lock(&catalog->lock);
    struct function *entry = &catalog->functions.items[function];
    text_replace(&entry->name, text_copy(name));
    entry->module = module;
    entry->address = 0;
    vector_push(&catalog->function_changes, function);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_add_phase(struct catalog *catalog, const struct phase *phase)
{
    struct phase copy = *phase;
    copy.name = text_copy(phase->name ? phase->name : "");

    pthread_mutex_lock(&catalog->lock);
    vector_push(&catalog->phases, copy);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_add_site(struct catalog *catalog, const struct site *site)
{
    pthread_mutex_lock(&catalog->lock);
    vector_push(&catalog->sites, *site);
    pthread_mutex_unlock(&catalog->lock);
}

const char *catalog_function_name(const struct catalog *catalog, uint32_t function,
                                  struct spare_name *spare)
{
    const struct function *entry = &catalog->functions.items[function];
    if (entry->name)
        return entry->name;

    if (entry->address || entry->module != NO_MODULE)
        snprintf(spare->text, sizeof(spare->text), "0x%" PRIx64, entry->address);
    else
        snprintf(spare->text, sizeof(spare->text), "[function %" PRIu32 "]", function);
    return spare->text;
}

bool catalog_is_syscall(const struct catalog *catalog, uint32_t function)
{
    const char *module = catalog_module_name(catalog, function);
    return module && strcmp(module, SYSCALL_MODULE) == 0;
}

const char *catalog_module_name(const struct catalog *catalog, uint32_t function)
{
    uint32_t module = catalog->functions.items[function].module;
    if (module >= catalog->modules.count || !catalog->modules.items[module].path)
        return NULL;

    const char *path = catalog->modules.items[module].path;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct build_id_hex build_id_hex(const struct build_id *id)
{
    struct build_id_hex hex;

    bytes_to_hex(id->bytes, id->size, hex.text);
    return hex;
}
