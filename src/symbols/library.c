#include "symbols/library.h"

#include "base/files.h"
#include "symbols/kernel.h"
#include "symbols/list.h"

#include <unistd.h>

const struct option_spec symbol_search_options[] = {
    {"elf", 0, OPTION_LIST, offsetof(struct symbol_search, elf_files), "FILE[@BIAS]",
     "a binary to take names from; a raw trace has it BIAS higher; repeatable"},
    {"symbols", 0, OPTION_LIST, offsetof(struct symbol_search, symbol_lists), "LIST[@OFFSET]",
     "nm output, System.map or kallsyms, moved by OFFSET; repeatable"},
    {"sysroot", 0, OPTION_TEXT, offsetof(struct symbol_search, sysroot), "DIR",
     "look for binaries and debug files under this folder first"},
    {"debug-dir", 0, OPTION_LIST, offsetof(struct symbol_search, debug_directories), "DIR",
     "a folder with a .build-id tree, besides /usr/lib/debug; repeatable"},
    {0},
};

/* LIST@0x1000 or LIST@-0x1000, unless a file has that very name. */
static struct image *open_list(const char *argument, struct error *error)
{
    const char *at = strrchr(argument, '@');
    if (!at || access(argument, F_OK) == 0)
        return symbol_list_open(argument, error);

    uint64_t offset;
    if (!units_parse_count(at + 1 + (at[1] == '-' || at[1] == '+'), &offset, error)) {
        error_set(error, "%s is neither a file nor LIST@OFFSET", argument);
        error_advise(error, "write a hexadecimal offset with 0x, as in kernel.nm@0xc0000000");
        return NULL;
    }

    char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = symbol_list_open(path, error);
    if (image)
        symbol_list_move(image, at[1] == '-' ? -offset : offset);
    free(path);
    return image;
}

/* FILE@0x1000, unless a file has that very name. */
static struct image *open_binary(struct library *library, const char *argument, struct error *error)
{
    const char *at = strrchr(argument, '@');
    uint64_t bias;
    if (!at || access(argument, F_OK) == 0 || !units_parse_count(at + 1, &bias, error))
        return image_open(argument, &library->search, error);

    char *path = text_copy_bytes(argument, (size_t)(at - argument));
    struct image *image = image_open(path, &library->search, error);
    if (image && bias)
        map_put(&library->biases, (uintptr_t)image, bias);
    free(path);
    return image;
}

bool library_load(struct library *library, struct error *error)
{
    vector_each(path, &library->search.elf_files) {
        struct image *image = open_binary(library, *path, error);
        if (!image)
            return error->number ? false : error_advise(error, "pass a symbol list with --symbols");
        vector_push(&library->given, image);
    }

    vector_each(path, &library->search.symbol_lists) {
        struct image *image = open_list(*path, error);
        if (!image)
            return false;
        vector_push(&library->given, image);
    }
    return true;
}

void library_free(struct library *library)
{
    vector_each(image, &library->given)
        image_close(*image);
    vector_each(image, &library->found)
        image_close(*image);
    vector_each(assignment, &library->assignments)
        free(assignment->module.path);
    vector_free(&library->assignments);
    map_free(&library->biases);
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

struct image *library_find_given(const struct library *library, const struct module *module)
{
    vector_each(given, &library->given) {
        struct image *image = *given;
        bool matches = module->build_id.size ? build_id_equal(&image->build_id, &module->build_id)
                                             : module->path && strcmp(path_base(image->path),
                                                                      path_base(module->path)) == 0;
        if (image->elf && matches)
            return image;
    }
    return NULL;
}

static struct image *open_matching(struct library *library, const char *root,
                                   const struct module *module, struct error *error)
{
    char *path = text_format("%s%s", root, module->path);
    struct image *image = image_open(path, &library->search, error);
    free(path);

    if (image && check_build_id(image, module, error))
        return library_keep(library, image);
    image_close(image);
    return NULL;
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
    struct image *image = assignment ? assignment->image : library_find_given(library, module);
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
