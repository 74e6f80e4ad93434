#include "capture/calls/preload.h"

#include "capture/calls/instrumented.h"
#include "instrument/probe_files.h"
#include "os/files.h"

#define MOST_NAMED 20

#define REMEDY                                                                                     \
    "link it with `sonde cc`, and keep SONDE_REGION in its environment; as another user, or with " \
    "no /proc, it needs --inherit; set-id programs are never recorded"

static void extend_variable(text_list *environment, const char *name, const char *addition)
{
    const char *value = getenv(name);

    vector_push(environment, value && *value ? text_format("%s=%s:%s", name, value, addition)
                                             : text_format("%s=%s", name, addition));
}

bool preload_add(text_list *environment, struct error *error)
{
    struct probe_files files;
    if (!probe_files_find(&files, error))
        return false;

    /* The loader splits LD_PRELOAD at blanks, and has no way to quote one. */
    if (strpbrk(files.preload, " :")) {
        AUTO_FREE char *directory = path_directory(files.preload);
        extend_variable(environment, "LD_LIBRARY_PATH", directory);
        extend_variable(environment, "LD_PRELOAD", path_base(files.preload));
    } else {
        extend_variable(environment, "LD_PRELOAD", files.preload);
    }
    probe_files_free(&files);
    return true;
}

void preload_note_absent(struct diagnostics *diagnostics, const text_list *paths)
{
    for (size_t i = 0; i < MIN(paths->count, MOST_NAMED); i++)
        diagnostics_warn(diagnostics, "module-unrecorded",
                         "{path} has probes, but was loaded and left unrecorded", paths->items[i]);
    if (paths->count > MOST_NAMED)
        diagnostics_warn(diagnostics, "more-modules-unrecorded", "so did {count:plain} more files",
                         paths->count - MOST_NAMED);
    if (paths->count)
        diagnostics_add_gaps(
            diagnostics, MESSAGE("probes-unconnected", "some probes did not reach the recorder"),
            REMEDY, paths->count, 0);
}

bool preload_explain_silence(const char *command, const text_list *absent, struct error *error)
{
    AUTO_FREE char *path = path_of_command(command);
    bool has_probes = path && instrumented_file(path, &(struct build_id){0});

    if (has_probes || absent->count) {
        error_set(error, ERROR_TARGET, "%s has probes, but they did not reach the recorder",
                  has_probes ? command : absent->items[0]);
        return error_advise(error, REMEDY);
    }
    error_set(error, ERROR_TARGET,
              "nothing was recorded: %s is not instrumented, nor is anything that it ran", command);
    return error_advise(error, "build it with probes, as in: sonde cc gcc -O2 -g app.c -o app");
}
