#include "input/native.h"

#include "base/files.h"
#include "recording/reader.h"
#include "symbols/namer.h"

static bool recognise_native(struct bytes start, uint64_t file_size)
{
    (void)file_size;
    return index_recognise(start.next, bytes_left(&start));
}

static bool is_other_build(const struct image *image, const struct module *module)
{
    return image->elf && module->path && module->build_id.size &&
           strcmp(path_base(image->path), path_base(module->path)) == 0 &&
           !build_id_equal(&image->build_id, &module->build_id);
}

static void warn_of_unused_binaries(struct catalog *catalog, const struct library *library)
{
    vector_each(given, &library->given) {
        const struct image *image = *given;
        bool is_used = !image->elf;
        bool is_rebuilt = false;

        vector_each(module, &catalog->modules) {
            is_used = is_used || !module->build_id.size ||
                      build_id_equal(&image->build_id, &module->build_id);
            is_rebuilt = is_rebuilt || is_other_build(image, module);
        }
        if (!is_used && catalog->modules.count)
            catalog_warn(catalog, "%s is not %s: its build id differs, so it was not used",
                         image->path, is_rebuilt ? "the build that ran" : "in this recording");
    }
}

/* A file at the recorded path is trusted only if a build id shows it to be the one that ran. */
static struct image *find_image(struct library *library, const struct module *module)
{
    struct error unused;
    bool was_asked_for = library->given.count || library->search.sysroot;

    return module->build_id.size || was_asked_for ? library_find(library, module, &unused) : NULL;
}

static void name_from_given(const struct library *library, struct function *function)
{
    vector_each(image, &library->given) {
        bool may_apply = !(*image)->elf || function->module == NO_MODULE;
        if (may_apply && namer_describe(*image, function))
            return;
    }
}

struct search_result {
    bool was_made;
    struct image *image;
};

static void fill_in_names(struct catalog *catalog, struct library *library)
{
    VECTOR(struct search_result) results = {0}; /* by module */

    vector_each(function, &catalog->functions) {
        if (function->name)
            continue;

        if (function->module != NO_MODULE) {
            struct search_result *result = vector_reach(&results, function->module);
            if (!result->was_made)
                result->image = find_image(library, &catalog->modules.items[function->module]);
            result->was_made = true;
            if (result->image && namer_describe(result->image, function))
                continue;
        }
        name_from_given(library, function);
    }
    vector_free(&results);
}

static struct stream *open_native(const struct format_input *input, struct error *error)
{
    struct stream *stream = reader_open(input->descriptor, input->path, error);
    if (!stream)
        return NULL;

    warn_of_unused_binaries(stream->catalog, input->library);
    fill_in_names(stream->catalog, input->library);
    return stream;
}

const struct format native_format = {
    .name = "sonde",
    .recognise = recognise_native,
    .open = open_native,
};
