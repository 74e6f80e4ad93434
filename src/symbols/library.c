#include "symbols/library.h"

#include "base/files.h"
#include "symbols/list.h"

const struct option_spec symbol_search_options[] = {
    {"elf", 0, OPTION_LIST, offsetof(struct symbol_search, elf_files), "FILE",
     "a binary to take names from; repeatable"},
    {"symbols", 0, OPTION_LIST, offsetof(struct symbol_search, symbol_lists), "LIST",
     "a symbol list: nm output, System.map or kallsyms; repeatable"},
    {"sysroot", 0, OPTION_TEXT, offsetof(struct symbol_search, sysroot), "DIR",
     "look for binaries and debug files under this folder first"},
    {"debug-dir", 0, OPTION_LIST, offsetof(struct symbol_search, debug_directories), "DIR",
     "a folder with a .build-id tree, besides /usr/lib/debug; repeatable"},
    {0},
};

bool library_load(struct library *library, struct error *error)
{
    vector_each(path, &library->search.elf_files) {
        struct image *image = image_open(*path, &library->search, error);
        if (!image)
            return error->number ? false : error_advise(error, "pass a symbol list with --symbols");
        vector_push(&library->given, image);
    }

    vector_each(path, &library->search.symbol_lists) {
        struct image *image = symbol_list_open(*path, error);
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
    vector_free(&library->given);
    vector_free(&library->found);
}

static bool check_build_id(const struct image *image, const struct module *module,
                           struct error *error)
{
    char recorded[2 * BUILD_ID_LONGEST + 1];
    char found[2 * BUILD_ID_LONGEST + 1];
    if (!module->build_id.size || build_id_equal(&image->build_id, &module->build_id))
        return true;

    bytes_to_hex(module->build_id.bytes, module->build_id.size, recorded);
    bytes_to_hex(image->build_id.bytes, image->build_id.size, found);
    return error_set(error, "%s is not the binary that ran: its build id is %s, not %s",
                     image->path, *found ? found : "missing", recorded);
}

static struct image *find_given(const struct library *library, const struct module *module)
{
    vector_each(given, &library->given) {
        struct image *image = *given;
        bool matches = module->build_id.size
                           ? build_id_equal(&image->build_id, &module->build_id)
                           : strcmp(path_base(image->path), path_base(module->path)) == 0;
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

    if (image && check_build_id(image, module, error)) {
        vector_push(&library->found, image);
        return image;
    }
    image_close(image);
    return NULL;
}

struct image *library_find(struct library *library, const struct module *module,
                           struct error *error)
{
    if (!module->path) {
        error_set(error, "a module has no path");
        return NULL;
    }

    struct image *image = find_given(library, module);
    if (!image && library->search.sysroot)
        image = open_matching(library, library->search.sysroot, module, error);
    return image ? image : open_matching(library, "", module, error);
}

bool library_address_of(const struct library *library, const char *name, uint64_t *address)
{
    vector_each(image, &library->given) {
        if (image_address_of(*image, name, address))
            return true;
    }
    return false;
}
