#include "symbols/image_cache.h"

#include "os/files.h"
#include "symbols/kernel.h"
#include "symbols/list.h"
#include "symbols/overlap.h"

#include <unistd.h>

const struct option_spec symbol_search_options[] = {
    {"elf", 0, OPTION_LIST, offsetof(struct symbol_search, elf_files), "FILE[@BIAS]",
     "a binary to take names from; bare addresses have it BIAS higher; repeatable"},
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
        error_set(error, "%s is neither a file nor LIST@OFFSET", argument);
        error_advise(error, "write a hexadecimal offset with 0x, as in kernel.nm@0xc0000000");
        return NULL;
    }

    char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = symbol_list_open(path, error);
    if (image)
        symbol_list_move(image, offset);
    free(path);
    return image;
}

/* FILE@0x1000, unless a file has that very name. */
static struct image *open_binary(struct library *library, const char *argument, struct error *error)
{
    const char *at = strrchr(argument, '@');
    uint64_t bias;
    if (!at || access(argument, F_OK) == 0 || !parse_offset(at + 1, &bias, error))
        return image_open(argument, &library->search, error);

    char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = image_open(path, &library->search, error);
    if (image && bias)
        map_put(&library->biases, (uintptr_t)image, bias);
    free(path);
    return image;
}

void library_give(struct library *library, struct image *image, uint64_t bias)
{
    vector_push(&library->given, image);
    if (bias)
        map_put(&library->biases, (uintptr_t)image, bias);
    library->knows_rivals = false;
}

void library_set_aside(struct library *library, const struct image *image)
{
    for (size_t i = library->given.count; i-- > 0;) {
        if (library->given.items[i] == image)
            vector_remove(&library->given, i);
    }
    library->knows_rivals = false;
}

static bool add_named(struct library *library, struct image *image)
{
    if (image) {
        vector_push(&library->named, image);
        library_give(library, image, 0);
    }
    return image;
}

bool library_load_more(struct library *library, const struct symbol_search *more,
                       struct error *error)
{
    vector_each(path, &more->elf_files) {
        if (!add_named(library, open_binary(library, *path, error)))
            return error->number ? false : error_advise(error, "pass a symbol list with --symbols");
    }

    vector_each(path, &more->symbol_lists) {
        if (!add_named(library, open_list(*path, error)))
            return false;
    }
    return true;
}

bool library_load(struct library *library, struct error *error)
{
    return library_load_more(library, &library->search, error);
}

static void close_image(struct library *library, struct image *image)
{
    map_remove(&library->biases, (uintptr_t)image);
    map_remove(&library->last_uses, (uintptr_t)image);
    image_close(image);
}

static bool is_still_wanted(const struct library *library, const struct image *image)
{
    vector_each(assignment, &library->assignments) {
        if (assignment->image == image)
            return true;
    }
    return image == library->running_kernel ||
           map_get(&library->last_uses, (uintptr_t)image) == 1 + library->profile;
}

void library_next_profile(struct library *library, bool keeps_builds)
{
    size_t kept = 0;
    vector_each(assignment, &library->assignments) {
        if (keeps_builds && assignment->module.build_id.size)
            library->assignments.items[kept++] = *assignment;
        else
            free(assignment->module.path);
    }
    library->assignments.count = kept;

    bool is_as_named = library->given.count == library->named.count;
    for (size_t i = 0; is_as_named && i < library->given.count; i++)
        is_as_named = library->given.items[i] == library->named.items[i];
    if (!is_as_named) {
        library->given.count = 0;
        library->knows_rivals = false;
        vector_each(image, &library->named)
            library_give(library, *image, 0);
    }

    kept = 0;
    vector_each(image, &library->found) {
        if (is_still_wanted(library, *image))
            library->found.items[kept++] = *image;
        else
            close_image(library, *image);
    }
    library->found.count = kept;
    library->profile++;
}

void library_unload(struct library *library, size_t count)
{
    while (library->named.count > count)
        close_image(library, library->named.items[--library->named.count]);
    library_next_profile(library, false);
}

void library_free(struct library *library)
{
    vector_each(image, &library->named)
        image_close(*image);
    vector_each(image, &library->found)
        image_close(*image);
    vector_each(assignment, &library->assignments)
        free(assignment->module.path);
    vector_free(&library->assignments);
    map_free(&library->biases);
    map_free(&library->last_uses);
    map_free(&library->rivals);
    vector_free(&library->named);
    vector_free(&library->given);
    vector_free(&library->found);
}

static bool check_build_id(const struct image *image, const struct module *module,
                           struct error *error)
{
    if (!module->build_id.size || build_id_equal(&image->build_id, &module->build_id))
        return true;

    struct build_id_hex recorded = build_id_hex(&module->build_id);
    struct build_id_hex found = build_id_hex(&image->build_id);
    return error_set(error, "%s is not the binary that ran: its build id is %s, not %s",
                     image->path, *found.text ? found.text : "missing", recorded.text);
}

/* With no build id, the path decides, and then the file's name. `rival` is another of that name. */
static struct image *find_given(const struct library *library, const struct module *module,
                                const struct image **rival)
{
    struct image *namesake = NULL;

    *rival = NULL;
    vector_each(given, &library->given) {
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

struct image *library_find_given(const struct library *library, const struct module *module)
{
    const struct image *rival;
    struct image *image = find_given(library, module, &rival);

    return rival ? NULL : image;
}

/* Only a build id shows that the file at a path is still the one that was opened. */
static struct image *find_opened(const struct library *library, const char *path,
                                 const struct build_id *id)
{
    vector_each(image, &library->found) {
        if (id->size && build_id_equal(&(*image)->build_id, id) &&
            map_get(&library->last_uses, (uintptr_t)*image) && strcmp((*image)->path, path) == 0)
            return *image;
    }
    return NULL;
}

static struct image *open_matching(struct library *library, const char *root,
                                   const struct module *module, struct error *error)
{
    char *path = text_format("%s%s", root, module->path);
    struct image *known = find_opened(library, path, &module->build_id);
    struct image *image = known ? known : image_open(path, &library->search, error);
    free(path);

    if (!image || !check_build_id(image, module, error)) {
        image_close(image);
        return NULL;
    }
    if (module->build_id.size)
        map_put(&library->last_uses, (uintptr_t)image, 1 + library->profile);
    return known ? known : library_keep(library, image);
}

static struct assignment *find_assignment(const struct library *library,
                                          const struct module *module)
{
    vector_each(assignment, &library->assignments) {
        if (build_id_equal(&assignment->module.build_id, &module->build_id) &&
            strcmp(assignment->module.path, module->path) == 0)
            return assignment;
    }
    return NULL;
}

struct image *library_find(struct library *library, const struct module *module,
                           struct error *error)
{
    if (!module->path) {
        error_set(error, "a module has no path");
        return NULL;
    }

    const struct assignment *assignment = find_assignment(library, module);
    const struct image *rival = NULL;
    struct image *image = assignment ? assignment->image : find_given(library, module, &rival);
    if (rival) {
        error_set(error, "%s has no build id, and could be either %s or %s", module->path,
                  image->path, rival->path);
        return NULL;
    }

    if (!image && library->search.sysroot)
        image = open_matching(library, library->search.sysroot, module, error);
    return image ? image : open_matching(library, "", module, error);
}

struct image *library_open_bytes(const struct library *library, struct bytes file, const char *path)
{
    return image_open_bytes(file, path, &library->search);
}

struct image *library_keep(struct library *library, struct image *image)
{
    vector_push(&library->found, image);
    return image;
}

void library_assign(struct library *library, const struct module *module, struct image *image)
{
    struct assignment *assignment = find_assignment(library, module);

    if (assignment)
        assignment->image = image;
    else
        vector_push(&library->assignments,
                    (struct assignment){{text_copy(module->path), module->build_id}, image});
}

struct image *library_running_kernel(struct library *library, struct error *error)
{
    if (!library->running_kernel && (library->running_kernel = kernel_open_symbols(error)))
        library_keep(library, library->running_kernel);
    return library->running_kernel;
}

bool library_address_of(const struct library *library, const char *name, uint64_t *address)
{
    vector_each(image, &library->given) {
        if (image_address_of(*image, name, address))
            return true;
    }
    return false;
}
