#include "decode/native/late_names.h"

#include "base/string_map.h"
#include "model/stage.h"
#include "model/wait.h"
#include "symbols/given_images.h"
#include "symbols/jit_code.h"
#include "symbols/load_bias.h"
#include "symbols/overlap.h"

#include <inttypes.h>

/* A module's binary, if it can be had, and the lists that may be of it. */
struct sources {
    bool are_known;
    VECTOR(struct image *) images;
    VECTOR(struct image *) misfits; /* lists whose functions start elsewhere */
};

struct naming {
    struct catalog *catalog;
    struct image_cache *images;
    struct load_bias loaded;
    bool keeps_addresses_apart;
    VECTOR(struct sources) sources; /* by module */
    struct map list_users;          /* from a list to 1 + the first module that it named */
    struct map list_refusers;       /* from a misfit to 1 + a module that it would have named */
    struct string_map by_start;     /* to 1 + a named function */
};

static uint64_t *slot_of(struct naming *naming, const struct function *function)
{
    return string_map_at_format(&naming->by_start, "%u %jx %s", function->module,
                                (uintmax_t)function->address, function->name);
}

static void find_sources(struct naming *naming, uint32_t id, struct sources *sources)
{
    const struct module *module = &naming->catalog->modules.items[id];
    struct image *binary = symbolizer_find_recorded(naming->images, module);
    bool is_vdso = module->path && strcmp(module->path, "[vdso]") == 0;
    bool is_kernel = module->path && module->path[0] == '[' && !is_vdso;

    if (binary && !module->build_id.size && image_find_misfit(binary, naming->catalog, id)) {
        diagnostics_warn(
            diagnostics_of(naming->catalog), "binary-unused",
            "{path} is not the build that ran: its functions lie elsewhere, so it was not used",
            binary->path);
        binary = NULL;
    }
    if (binary)
        vector_push(&sources->images, binary);

    /* A list does not say what it is of, and libraries are all linked at the same addresses. */
    vector_each(list, &naming->images->given) {
        if ((*list)->elf || is_vdso || (binary && images_conflict(binary, *list, 0)) ||
            image_find_misfit(*list, naming->catalog, id))
            continue;

        if (binary && !is_kernel && list_starts_elsewhere(*list, binary))
            vector_push(&sources->misfits, *list);
        else
            vector_push(&sources->images, *list);
    }
    sources->are_known = true;
}

static void note_use_of_list(struct naming *naming, const struct image *list, uint32_t module)
{
    const struct module *modules = naming->catalog->modules.items;
    uint64_t first = map_get(&naming->list_users, (uintptr_t)list);

    if (!first)
        map_put(&naming->list_users, (uintptr_t)list, 1 + (uint64_t)module);
    else if (first - 1 != module && modules[module].path && modules[module].path[0] != '[' &&
             modules[first - 1].path)
        diagnostics_warn(diagnostics_of(naming->catalog), "list-ambiguous",
                         "{path} gave names to both {module} and {other_module}, and can be the "
                         "list of only one; pass the binary with --elf",
                         list->path, modules[first - 1].path, modules[module].path);
}

static bool fits_a_binary(struct naming *naming, const struct image *list)
{
    vector_each(module, &naming->catalog->modules) {
        const struct image *binary = symbolizer_find_recorded(naming->images, module);
        if (binary && binary->elf && image_has_code_at(binary, list->symbols.items[0].address) &&
            !images_conflict(binary, list, 0) && !list_starts_elsewhere(list, binary))
            return true;
    }
    return false;
}

/* One module's list is a misfit for all the others, which is not worth a word. */
static void warn_of_misfits(struct naming *naming)
{
    vector_each(list, &naming->images->given) {
        uint64_t refuser = map_get(&naming->list_refusers, (uintptr_t)*list);
        if (refuser && !map_get(&naming->list_users, (uintptr_t)*list) &&
            !fits_a_binary(naming, *list))
            diagnostics_warn(diagnostics_of(naming->catalog), "list-unused",
                             "{path} was not used: its functions do not start where those of "
                             "{module} do; pass the list of the build that ran",
                             (*list)->path, naming->catalog->modules.items[refuser - 1].path);
    }
}

/* These return the offset of the address in the function, or NO_OFFSET if it stays unnamed. */
static uint32_t describe(struct image *image, uint64_t linked, struct function *function)
{
    uint64_t recorded = function->address;

    function->address = linked;
    if (image && symbolizer_describe(image, function))
        return (uint32_t)MIN(linked - function->address, NO_OFFSET - 1);
    function->address = recorded;
    return NO_OFFSET;
}

static uint32_t name_in_module(struct naming *naming, struct function *function)
{
    struct sources *sources = vector_reach(&naming->sources, function->module);
    struct image *chosen = NULL;

    if (!sources->are_known)
        find_sources(naming, function->module, sources);
    vector_each(image, &sources->images) {
        const struct symbol *symbol = symbol_table_find(&(*image)->symbols, function->address);
        if (!symbol)
            continue;

        if (!chosen) {
            chosen = *image;
        } else if (!chosen->elf && given_images_rival(naming->images, chosen)) {
            symbolizer_warn_of_rival(diagnostics_of(naming->catalog), chosen, *image);
            return NO_OFFSET;
        }
    }

    vector_each(list, &sources->misfits) {
        if (!chosen && !map_get(&naming->list_refusers, (uintptr_t)*list) &&
            symbol_table_find(&(*list)->symbols, function->address))
            map_put(&naming->list_refusers, (uintptr_t)*list, 1 + (uint64_t)function->module);
    }

    if (chosen && !chosen->elf)
        note_use_of_list(naming, chosen, function->module);
    return describe(chosen, function->address, function);
}

static uint32_t name_bare_address(struct naming *naming, struct function *function)
{
    const struct load_bias *loaded = &naming->loaded;
    if (loaded->image)
        return describe(loaded->image, function->address - loaded->bias, function);

    struct given_address place = given_images_locate(naming->images, function->address);
    const struct image *rival =
        place.image ? given_images_rival(naming->images, place.image) : NULL;
    if (rival)
        symbolizer_warn_of_rival(diagnostics_of(naming->catalog), place.image, rival);
    return describe(rival ? NULL : place.image, place.address, function);
}

static void withdraw_remedy(struct catalog *catalog, uint32_t module)
{
    const char *named = module == NO_MODULE ? NULL : catalog->modules.items[module].path;

    vector_each(warning, &diagnostics_of(catalog)->warnings) {
        const struct field *path = message_field(warning, "path");
        if (named && path && strcmp(warning->code, WARNING_CODE_UNNAMED) == 0 &&
            strcmp(path->text, named) == 0) {
            diagnostics_forget(diagnostics_of(catalog), WARNING_CODE_UNNAMED);
            return;
        }
    }
}

/* The first address in a function stands for it. The others stay in the catalog, unused. */
static struct renaming rename_function(struct naming *naming, uint32_t id)
{
    struct function *function = &naming->catalog->functions.items[id];
    struct function named = {.module = function->module, .address = function->address};
    uint32_t offset = function->module == NO_MODULE ? name_bare_address(naming, &named)
                                                    : name_in_module(naming, &named);
    if (offset == NO_OFFSET)
        return (struct renaming){0};

    diagnostics_forget(diagnostics_of(naming->catalog), WARNING_NO_SYMBOLS);
    withdraw_remedy(naming->catalog, function->module);
    if (naming->keeps_addresses_apart && offset) {
        text_replace(&named.name, text_format("%s+0x%" PRIx32, named.name, offset));
        offset = 0;
    }

    uint32_t known = naming->keeps_addresses_apart ? 0 : (uint32_t)*slot_of(naming, &named);
    function_add_call_flags(known ? &naming->catalog->functions.items[known - 1] : &named,
                            function);
    if (known) {
        free(named.name);
        free(named.file);
        return (struct renaming){known, offset};
    }

    free(function->file);
    *function = named;
    *slot_of(naming, function) = 1 + (uint64_t)id;
    return (struct renaming){offset ? 1 + id : 0, offset};
}

/* The recorder may learn a name only after each of several addresses has become a function. */
static void unite_jit_functions(const struct catalog *catalog, renaming_list *renamings)
{
    struct string_map by_name = {0};

    for (uint32_t id = 0; id < catalog->functions.count; id++) {
        const struct function *function = &catalog->functions.items[id];
        const char *path =
            function->module == NO_MODULE ? NULL : catalog->modules.items[function->module].path;
        if (!function->name || !path || strcmp(path, JIT_MODULE_PATH) != 0)
            continue;

        uint64_t *first = string_map_at(&by_name, function->name);
        if (*first)
            *vector_reach(renamings, id) = (struct renaming){(uint32_t)*first};
        else
            *first = 1 + (uint64_t)id;
    }
    string_map_free(&by_name);
}

bool late_names_find(struct catalog *catalog, struct image_cache *images, renaming_list *renamings,
                     struct error *error)
{
    struct naming naming = {catalog, images, load_bias_as_recorded(images, catalog), !renamings};
    bool has_unnamed = false;

    vector_each(function, &catalog->functions)
        has_unnamed = has_unnamed || !function->name;
    for (size_t id = 0; has_unnamed && id < catalog->functions.count; id++) {
        const struct function *function = &catalog->functions.items[id];
        if (function->name && !function->is_inlined)
            *slot_of(&naming, function) = 1 + id;
    }

    bool has_only_addresses = has_unnamed && !catalog->modules.count && !naming.loaded.image;
    bool ok = !has_only_addresses || given_images_check_apart(images, error);
    for (uint32_t id = 0; ok && id < catalog->functions.count; id++) {
        struct renaming renaming =
            catalog->functions.items[id].name ? (struct renaming){0} : rename_function(&naming, id);
        if (renamings && renaming.function)
            *vector_reach(renamings, id) = renaming;
    }

    if (renamings)
        unite_jit_functions(catalog, renamings);

    vector_each(site, &catalog->sites) {
        if (renamings && site->function < renamings->count &&
            renamings->items[site->function].function)
            site->function = renamings->items[site->function].function - 1;
    }
    warn_of_misfits(&naming);
    if (naming.list_users.count)
        diagnostics_forget(diagnostics_of(catalog), WARNING_LIST_KERNEL_ONLY);

    vector_each(sources, &naming.sources) {
        vector_free(&sources->images);
        vector_free(&sources->misfits);
    }
    vector_free(&naming.sources);
    map_free(&naming.list_users);
    map_free(&naming.list_refusers);
    string_map_free(&naming.by_start);
    return ok;
}

struct renamer {
    struct stage stage;
    renaming_list renamings;
    VECTOR(id_list) offsets; /* by thread: of each frame's address, in its function */
    uint64_t values[DETAIL_MOST_VALUES];
};

static void rename_waker(struct renamer *renamer, const struct event *event,
                         const struct detail *wait)
{
    struct wait_copy copy;

    wait_copy(&copy, wait);
    for (size_t i = WAIT_WAKER_STACK; i < wait->value_count; i++) {
        uint64_t id = wait->values[i];
        if (id < renamer->renamings.count && renamer->renamings.items[id].function)
            copy.values[i] = renamer->renamings.items[id].function - 1;
    }
    batcher_add_detailed(&renamer->stage.batcher, event->kind, event->id, event->time,
                         &copy.detail);
}

/* A sample's callers may have become parts of larger functions, as its own may. */
static void pass_sample(struct stage *stage, const id_list *offsets, const struct event *event,
                        struct detail sample)
{
    struct renamer *renamer = CONTAINER_OF(stage, struct renamer, stage);
    size_t callers = offsets->count - 1;

    memcpy(renamer->values, sample.values, sample.value_count * sizeof(uint64_t));
    for (size_t i = 0; i < callers; i++) {
        uint64_t *call = &renamer->values[SAMPLE_CALLS + i];
        *call = MIN(*call + offsets->items[callers - 1 - i], NO_OFFSET);
    }
    sample.values = renamer->values;
    batcher_add_detailed(&stage->batcher, EVENT_SAMPLE, event->id, event->time, &sample);
}

static void rename_events(struct stage *stage, const struct batch *batch)
{
    struct renamer *renamer = CONTAINER_OF(stage, struct renamer, stage);
    id_list *offsets = vector_reach(&renamer->offsets, batch->track);

    for (size_t i = 0; i < batch->count; i++) {
        struct event event = batch->events[i];
        bool has_offset = event.kind == EVENT_SAMPLE || event.kind == EVENT_BLOCK;

        if (event_pushes(event.kind)) {
            struct renaming renaming = event.id < renamer->renamings.count
                                           ? renamer->renamings.items[event.id]
                                           : (struct renaming){0};
            vector_push(offsets, renaming.offset);
            event.id = renaming.function ? renaming.function - 1 : event.id;
        } else if (event_pops(event.kind)) {
            offsets->count--;
        } else if (has_offset && offsets->count) {
            event.id = (uint32_t)MIN((uint64_t)event.id + *vector_last(offsets), NO_OFFSET);
        }

        const struct detail *sample = detail_as(event_detail(batch, &event), DETAIL_SAMPLE);
        if (wait_of(batch, &event))
            rename_waker(renamer, &event, wait_of(batch, &event));
        else if (event.kind == EVENT_SAMPLE && sample && offsets->count > 1 &&
                 sample->value_count == SAMPLE_CALLS + offsets->count - 1 &&
                 sample->value_count <= DETAIL_MOST_VALUES)
            pass_sample(stage, offsets, &event, *sample);
        else
            batcher_forward(&stage->batcher, batch, &event);
    }
    if (batch->ends_track)
        vector_free(offsets);
}

static void free_renamer(struct stage *stage)
{
    struct renamer *renamer = CONTAINER_OF(stage, struct renamer, stage);

    vector_each(offsets, &renamer->offsets)
        vector_free(offsets);
    vector_free(&renamer->offsets);
    vector_free(&renamer->renamings);
    free(renamer);
}

struct stream *late_names_apply(struct stream *inner, renaming_list renamings)
{
    if (!renamings.count)
        return inner;

    struct renamer *renamer = memory_new(struct renamer);
    renamer->renamings = renamings;
    renamer->stage.rewrite = rename_events;
    renamer->stage.free = free_renamer;
    return stage_wrap(&renamer->stage, inner);
}
