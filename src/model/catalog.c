#include "model/catalog.h"

#include "base/bytes.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define LONGEST_NOTE 2048
#define MOST_WARNINGS 100

struct catalog *catalog_create(void)
{
    struct catalog *catalog = memory_new(struct catalog);

    pthread_mutex_init(&catalog->lock, NULL);
    return catalog;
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
    vector_each(gap, &catalog->gaps) {
        free(gap->cause);
        free(gap->remedy);
    }
    vector_each(fact, &catalog->facts) {
        free(fact->name);
        free(fact->value);
    }

    vector_free(&catalog->types);
    vector_free(&catalog->tracks);
    vector_free(&catalog->modules);
    vector_free(&catalog->functions);
    vector_free(&catalog->sites);
    vector_free(&catalog->threads);
    vector_free(&catalog->phases);
    vector_free(&catalog->gaps);
    vector_free(&catalog->facts);
    vector_free(&catalog->track_changes);
    text_list_free(&catalog->warnings);
    map_free(&catalog->threads_by_tid);
    free(catalog);
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module *module)
{
    struct module copy = *module;
    copy.path = text_copy(module->path);

    pthread_mutex_lock(&catalog->lock);
    size_t id = vector_push(&catalog->modules, copy);
    pthread_mutex_unlock(&catalog->lock);
    return (uint32_t)id;
}

uint32_t catalog_add_function(struct catalog *catalog, const struct function *function)
{
    struct function copy = *function;
    copy.name = text_copy(function->name);
    copy.file = text_copy(function->file);

    pthread_mutex_lock(&catalog->lock);
    size_t id = vector_push(&catalog->functions, copy);
    pthread_mutex_unlock(&catalog->lock);
    return (uint32_t)id;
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

void catalog_add_gaps(struct catalog *catalog, const char *cause, const char *remedy,
                      uint64_t count, uint64_t lost)
{
    pthread_mutex_lock(&catalog->lock);
    size_t index = 0;
    while (index < catalog->gaps.count && strcmp(catalog->gaps.items[index].cause, cause) != 0)
        index++;

    struct gap *gap = vector_reach(&catalog->gaps, index);
    if (!gap->cause)
        *gap = (struct gap){.cause = text_copy(cause), .remedy = text_copy(remedy)};
    gap->count += count;
    gap->lost += lost;
    catalog->note_changes++;
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_forget_gaps(struct catalog *catalog, const char *cause)
{
    pthread_mutex_lock(&catalog->lock);
    for (size_t i = catalog->gaps.count; i-- > 0;) {
        struct gap *gap = &catalog->gaps.items[i];
        if (strcmp(gap->cause, cause) == 0) {
            free(gap->cause);
            free(gap->remedy);
            vector_remove(&catalog->gaps, i);
        }
    }
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_set_fact(struct catalog *catalog, const char *name, const char *format, ...)
{
    char value[LONGEST_NOTE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof(value), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&catalog->lock);
    size_t index = 0;
    while (index < catalog->facts.count && strcmp(catalog->facts.items[index].name, name) != 0)
        index++;

    struct fact *fact = vector_reach(&catalog->facts, index);
    text_replace(&fact->name, text_copy(name));
    text_replace(&fact->value, text_copy(value));
    catalog->note_changes++;
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_warn(struct catalog *catalog, const char *format, ...)
{
    char text[LONGEST_NOTE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&catalog->lock);
    bool is_new = catalog->warnings.count <= MOST_WARNINGS;
    vector_each(warning, &catalog->warnings)
        is_new = is_new && strcmp(*warning, text) != 0;

    if (is_new) {
        bool is_last = catalog->warnings.count == MOST_WARNINGS;
        vector_push(&catalog->warnings,
                    text_copy(is_last ? "further warnings are left out" : text));
        catalog->note_changes++;
    }
    pthread_mutex_unlock(&catalog->lock);
}

bool catalog_check_limit(struct catalog *catalog, uint64_t count, uint64_t limit,
                         const char *things)
{
    if (count >= limit)
        catalog_warn(catalog, "it goes past the limit of %s %s", units_count(limit).text, things);
    return count < limit;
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

const char *catalog_module_name(const struct catalog *catalog, uint32_t function)
{
    uint32_t module = catalog->functions.items[function].module;
    if (module >= catalog->modules.count || !catalog->modules.items[module].path)
        return NULL;

    const char *path = catalog->modules.items[module].path;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool catalog_is_complete(const struct catalog *catalog)
{
    return !catalog->is_cut && !catalog_all_gaps(catalog).count;
}

struct gap catalog_all_gaps(const struct catalog *catalog)
{
    struct gap all = {0};

    vector_each(gap, &catalog->gaps) {
        all.count += gap->count;
        all.lost += gap->lost;
    }
    return all;
}

const char *catalog_fact(const struct catalog *catalog, const char *name)
{
    vector_each(fact, &catalog->facts) {
        if (strcmp(fact->name, name) == 0)
            return fact->value;
    }
    return NULL;
}

void catalog_forget_warnings(struct catalog *catalog, const char *start)
{
    for (size_t i = catalog->warnings.count; i-- > 0;) {
        if (strncmp(catalog->warnings.items[i], start, strlen(start)) == 0) {
            free(catalog->warnings.items[i]);
            vector_remove(&catalog->warnings, i);
        }
    }
}

struct build_id_hex build_id_hex(const struct build_id *id)
{
    struct build_id_hex hex;

    bytes_to_hex(id->bytes, id->size, hex.text);
    return hex;
}
