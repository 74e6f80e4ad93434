#include "sources/calls/reach.h"

#include "base/files.h"
#include "sources/calls/probe_files.h"
#include "symbols/image.h"

static void extend_variable(text_list *environment, const char *name, const char *addition)
{
    const char *value = getenv(name);

    vector_push(environment, value && *value ? text_format("%s=%s:%s", name, value, addition)
                                             : text_format("%s=%s", name, addition));
}

bool reach_add_preload(text_list *environment, struct error *error)
{
    struct probe_files files;
    if (!probe_files_find(&files, error))
        return false;

    /* The loader splits LD_PRELOAD at blanks, and has no way to quote one. */
    if (strpbrk(files.preload, " :")) {
        char *directory = path_directory(files.preload);
        extend_variable(environment, "LD_LIBRARY_PATH", directory);
        extend_variable(environment, "LD_PRELOAD", path_base(files.preload));
        free(directory);
    } else {
        extend_variable(environment, "LD_PRELOAD", files.preload);
    }

    /* AddressSanitizer refuses to start unless it is the first library. */
    extend_variable(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    probe_files_free(&files);
    return true;
}

bool reach_explain_silence(const char *command, struct error *error)
{
    char *path = path_of_command(command);
    struct image *image = path ? image_open(path, &(struct symbol_search){0}, error) : NULL;
    uint64_t unused;
    bool has_probes = image && image_address_of(image, "sonde_module_span", &unused);
    image_close(image);
    free(path);

    if (has_probes) {
        error_set(error, "%s has probes, but they did not reach the recorder", command);
        return error_advise(error, "it must start up with SONDE_REGION set and /proc mounted, and "
                                   "not be set-id");
    }
    error_set(error, "nothing was recorded: %s is not instrumented, nor is anything that it ran",
              command);
    return error_advise(error, "build it with probes, as in: sonde cc gcc -O2 -g app.c -o app");
}
