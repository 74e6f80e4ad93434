#include "symbols/image_cache.h"

#include "os/files.h"
#include "symbols/debuginfod.h"
#include "symbols/kernel.h"
#include "symbols/list.h"
#include "symbols/overlap.h"

#include <unistd.h>

const struct option_spec symbol_search_options[] = {
    {"elf", 0, OPTION_LIST, offsetof(struct symbol_search, elf_files), "FILE[@BIAS]",
     "a binary to take names from, which ran BIAS higher than it was linked; repeatable"},
    {"symbols", 0, OPTION_LIST, offsetof(struct symbol_search, symbol_lists), "LIST[@OFFSET]",
     "nm output, System.map or kallsyms, moved by OFFSET; repeatable"},
    {"sysroot", 0, OPTION_TEXT, offsetof(struct symbol_search, sysroot), "DIR",
     "look for binaries and debug files under this folder first"},
    {"debug-dir", 0, OPTION_LIST, offsetof(struct symbol_search, debug_directories), "DIR",
     "a folder with a .build-id tree, besides /usr/lib/debug; repeatable"},
    {0},
};

/* With a sign or without. */
static bool parse_offset(const char *text, uint64_t *offset, struct error *error)
{
    if (!units_parse_count(text + (*text == '-' || *text == '+'), offset, error))
        return false;

    *offset = *text == '-' ? -*offset : *offset;
    return true;
}

/* LIST@0x1000 or LIST@-0x1000, unless a file has that very name. */
static struct image *open_list(const char *argument, struct error *error)
{
    const char *at = strrchr(argument, '@');
    if (!at || access(argument, F_OK) == 0)
        return symbol_list_open(argument, error);

    uint64_t offset;
    if (!parse_offset(at + 1, &offset, error)) {
        error_set(error, ERROR_USAGE, "%s is neither a file nor LIST@OFFSET", argument);
        error_advise(error, "write a hexadecimal offset with 0x, as in kernel.nm@0xc0000000");
        return NULL;
    }

    AUTO_FREE char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = symbol_list_open(path, error);
    if (image)
        symbol_list_move(image, offset);
    return image;
}

/* FILE@0x1000, unless a file has that very name. */
static struct image *open_binary(struct image_cache *images, const char *argument,
                                 struct error *error)
{
    const char *at = strrchr(argument, '@');
    uint64_t bias;
    if (!at || access(argument, F_OK) == 0 || !parse_offset(at + 1, &bias, error))
        return image_open(argument, &images->search, error);

    AUTO_FREE char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = image_open(path, &images->search, error);
    if (image && bias)
        map_put(&images->biases, (uintptr_t)image, bias);
    return image;
}

void image_cache_give(struct image_cache *images, struct image *image, uint64_t bias)
{
    vector_push(&images->given, image);
    if (bias)
        map_put(&images->biases, (uintptr_t)image, bias);
    images->knows_rivals = false;
}

void image_cache_set_aside(struct image_cache *images, const struct image *image)
{
    for (size_t i = images->given.count; i-- > 0;) {
        if (images->given.items[i] == image)
            vector_remove(&images->given, i);
    }
    images->knows_rivals = false;
}

static bool add_named(struct image_cache *images, struct image *image)
{
    if (image) {
        vector_push(&images->named, image);
        image_cache_give(images, image, 0);
    }
    return image;
}

bool image_cache_load_more(struct image_cache *images, const struct symbol_search *more,
                           struct error *error)
{
    vector_each(path, &more->elf_files) {
        if (!add_named(images, open_binary(images, *path, error)))
            return error->number ? false : error_advise(error, "pass a symbol list with --symbols");
    }

    vector_each(path, &more->symbol_lists) {
        if (!add_named(images, open_list(*path, error)))
            return false;
    }
    return true;
}

bool image_cache_load(struct image_cache *images, struct error *error)
{
    return image_cache_load_more(images, &images->search, error);
}

static void close_image(struct image_cache *images, struct image *image)
{
    map_remove(&images->biases, (uintptr_t)image);
    map_remove(&images->last_uses, (uintptr_t)image);
    image_close(image);
}

static bool is_still_wanted(const struct image_cache *images, const struct image *image)
{
    vector_each(assignment, &images->assignments) {
        if (assignment->image == image)
            return true;
    }
    return image == images->running_kernel ||
           map_get(&images->last_uses, (uintptr_t)image) == 1 + images->profile;
}

void image_cache_next_profile(struct image_cache *images, bool keeps_builds)
{
    size_t kept = 0;
    vector_each(assignment, &images->assignments) {
        if (keeps_builds && assignment->module.build_id.size)
            images->assignments.items[kept++] = *assignment;
        else
            free(assignment->module.path);
    }
    images->assignments.count = kept;

    bool is_as_named = images->given.count == images->named.count;
    for (size_t i = 0; is_as_named && i < images->given.count; i++)
        is_as_named = images->given.items[i] == images->named.items[i];
    if (!is_as_named) {
        images->given.count = 0;
        images->knows_rivals = false;
        vector_each(image, &images->named)
            image_cache_give(images, *image, 0);
    }

    kept = 0;
    vector_each(image, &images->found) {
        if (is_still_wanted(images, *image))
            images->found.items[kept++] = *image;
        else
            close_image(images, *image);
    }
    images->found.count = kept;
    images->profile++;
}

image_list image_cache_give_up_others(struct image_cache *images, const struct map *wanted)
{
    image_list others = {0};
    size_t kept = 0;

    vector_each(assignment, &images->assignments) {
        if (map_get(wanted, (uintptr_t)assignment->image))
            images->assignments.items[kept++] = *assignment;
        else
            free(assignment->module.path);
    }
    images->assignments.count = kept;

    kept = 0;
    vector_each(image, &images->found) {
        if (*image == images->running_kernel || map_get(wanted, (uintptr_t)*image)) {
            images->found.items[kept++] = *image;
        } else {
            map_remove(&images->last_uses, (uintptr_t)*image);
            vector_push(&others, *image);
        }
    }
    images->found.count = kept;
    return others;
}

void image_cache_unload(struct image_cache *images, size_t count)
{
    while (images->named.count > count)
        close_image(images, images->named.items[--images->named.count]);
    image_cache_next_profile(images, false);
}

void image_cache_free(struct image_cache *images)
{
    vector_each(image, &images->named)
        image_close(*image);
    vector_each(image, &images->found)
        image_close(*image);
    vector_each(assignment, &images->assignments)
        free(assignment->module.path);
    vector_free(&images->assignments);
    map_free(&images->biases);
    map_free(&images->last_uses);
    map_free(&images->rivals);
    vector_free(&images->named);
    vector_free(&images->given);
    vector_free(&images->found);
}

static bool check_build_id(const struct image *image, const struct module *module,
                           struct error *error)
{
    if (!module->build_id.size || build_id_equal(&image->build_id, &module->build_id))
        return true;

    struct build_id_hex recorded = build_id_hex(&module->build_id);
    struct build_id_hex found = build_id_hex(&image->build_id);
    return error_set(error, ERROR_MISMATCH,
                     "%s is not the binary that ran: its build id is %s, not %s", image->path,
                     *found.text ? found.text : "missing", recorded.text);
}

/* With no build id, the path decides, and then the file's name. `rival` is another of that name. */
static struct image *find_given(const struct image_cache *images, const struct module *module,
                                const struct image **rival)
{
    struct image *namesake = NULL;

    *rival = NULL;
    vector_each(given, &images->given) {
        struct image *image = *given;
        if (!image->elf || (!module->build_id.size && !module->path))
            continue;

        if (module->build_id.size ? build_id_equal(&image->build_id, &module->build_id)
                                  : strcmp(image->path, module->path) == 0) {
            *rival = NULL;
            return image;
        }
        if (module->build_id.size || strcmp(path_base(image->path), path_base(module->path)) != 0)
            continue;

        if (!namesake)
            namesake = image;
        else if (images_conflict(namesake, image, 0))
            *rival = image;
    }
    return namesake;
}

struct image *image_cache_find_given(const struct image_cache *images, const struct module *module)
{
    const struct image *rival;
    struct image *image = find_given(images, module, &rival);

    return rival ? NULL : image;
}

bool image_cache_found_at_path(const struct image_cache *images, const struct module *module,
                               const struct image *image)
{
    return image && !image->is_copy && strcmp(image->path, module->path) == 0 &&
           image != image_cache_find_given(images, module);
}

/* Only a build id shows that the file at a path is still the one that was opened. */
static struct image *find_opened(const struct image_cache *images, const char *path,
                                 const struct build_id *id)
{
    vector_each(image, &images->found) {
        if (id->size && build_id_equal(&(*image)->build_id, id) &&
            map_get(&images->last_uses, (uintptr_t)*image) && strcmp((*image)->path, path) == 0)
            return *image;
    }
    return NULL;
}

static struct image *open_matching(struct image_cache *images, const char *root,
                                   const struct module *module, struct error *error)
{
    AUTO_FREE char *path = text_format("%s%s", root, module->path);
    struct image *known = find_opened(images, path, &module->build_id);
    struct image *image = known ? known : image_open(path, &images->search, error);

    if (!image || !check_build_id(image, module, error)) {
        image_close(image);
        return NULL;
    }
    if (module->build_id.size)
        map_put(&images->last_uses, (uintptr_t)image, 1 + images->profile);
    return known ? known : image_cache_keep(images, image);
}

static struct image_assignment *find_assignment(const struct image_cache *images,
                                                const struct module *module)
{
    vector_each(assignment, &images->assignments) {
        if (build_id_equal(&assignment->module.build_id, &module->build_id) &&
            strcmp(assignment->module.path, module->path) == 0)
            return assignment;
    }
    return NULL;
}

struct image *image_cache_find(struct image_cache *images, const struct module *module,
                               struct error *error)
{
    if (!module->path) {
        error_set(error, ERROR_NOT_FOUND, "a module has no path");
        return NULL;
    }

    const struct image_assignment *assignment = find_assignment(images, module);
    const struct image *rival = NULL;
    struct image *image = assignment ? assignment->image : find_given(images, module, &rival);
    if (rival) {
        error_set(error, ERROR_MISMATCH, "%s has no build id, and could be either %s or %s",
                  module->path, image->path, rival->path);
        return NULL;
    }

    if (!image && images->search.sysroot)
        image = open_matching(images, images->search.sysroot, module, error);
    return image ? image : open_matching(images, "", module, error);
}

static struct image *fetch_binary(struct image_cache *images, const struct module *module)
{
    AUTO_FREE char *path = debuginfod_fetch(DEBUGINFOD_BINARY, &module->build_id);
    struct image *image = path ? image_open(path, &images->search, IGNORED_ERROR) : NULL;
    if (!image || !check_build_id(image, module, IGNORED_ERROR)) {
        image_close(image);
        return NULL;
    }

    text_replace(&image->path, text_copy(module->path));
    image->is_copy = true;
    image_cache_assign(images, module, image);
    return image_cache_keep(images, image);
}

struct image *image_cache_fetch(struct image_cache *images, const struct module *module)
{
    size_t opened = images->found.count;
    struct image *image = image_cache_find(images, module, IGNORED_ERROR);
    if (images->is_offline)
        return image;

    /* A kernel's file is huge, and its addresses are not those that ran. */
    if (!image && module->path && module->path[0] == '/')
        image = fetch_binary(images, module);
    if (image && images->found.count > opened)
        image_fetch_debug_file(image);
    return image;
}

struct image *image_cache_keep(struct image_cache *images, struct image *image)
{
    vector_push(&images->found, image);
    return image;
}

void image_cache_assign(struct image_cache *images, const struct module *module,
                        struct image *image)
{
    struct image_assignment *assignment = find_assignment(images, module);

    if (assignment)
        assignment->image = image;
    else
        vector_push(&images->assignments,
                    (struct image_assignment){{text_copy(module->path), module->build_id}, image});
}

struct image *image_cache_running_kernel(struct image_cache *images, struct error *error)
{
    if (!images->running_kernel && (images->running_kernel = kernel_open_symbols(error)))
        image_cache_keep(images, images->running_kernel);
    return images->running_kernel;
}

bool image_cache_address_of(const struct image_cache *images, const char *name, uint64_t *address)
{
    vector_each(image, &images->given) {
        if (image_address_of(*image, name, address))
            return true;
    }
    return false;
}
