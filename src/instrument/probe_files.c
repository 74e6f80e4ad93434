#include "instrument/probe_files.h"

#include "config.h"
#include "os/files.h"

#include <unistd.h>

/* Each is relative to the program's folder, unless it is absolute. */
struct install_layout {
    const char *libraries;
    const char *includes;
    const char *sources;
};

static const struct install_layout layouts[] = {
    {"probe", SOURCE_FROM_BUILD "/include", SOURCE_FROM_BUILD "/probe"},
    {LIBRARIES_FROM_PROGRAM, INCLUDES_FROM_PROGRAM, SOURCES_FROM_PROGRAM},
};

static char *resolve(const char *base, const char *directory, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s/%s", *directory == '/' ? "" : base, directory, name);
    return realpath(path, NULL);
}

/* The link itself, whose name matters: see probe/meson.build. */
static char *find_preload(const char *base, const char *directory)
{
    AUTO_FREE char *folder = resolve(base, directory, ".");
    char *path = folder ? text_format("%s/sonde-before-libasan.so", folder) : NULL;

    if (path && access(path, R_OK) != 0)
        text_replace(&path, NULL);
    return path;
}

bool probe_files_find(struct probe_files *files, struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *base = path_directory(program ? program : "");

    *files = (struct probe_files){0};
    for (size_t i = 0; i < COUNT_OF(layouts) && !files->archive; i++) {
        const struct install_layout *layout = &layouts[i];
        *files = (struct probe_files){
            .archive = resolve(base, layout->libraries, "libsonde-probe.a"),
            .preload = find_preload(base, layout->libraries),
            .include_directory = resolve(base, layout->includes, "."),
            .source_directory = resolve(base, layout->sources, "."),
        };
        if (!files->archive || !files->preload || !files->include_directory ||
            !files->source_directory)
            probe_files_free(files);
    }

    if (!files->archive) {
        error_set(error, ERROR_NOT_FOUND,
                  "the probe's libraries and headers are not where %s expects them",
                  program ? program : "sonde");
        error_advise(error, "run it from its build folder or install it; copying it is not enough");
    }
    return files->archive != NULL;
}

char *probe_files_find_qemu_plugin(struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *base = path_directory(program ? program : "");

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        char *path = resolve(base, layouts[i].libraries, "libsonde-qemu.so");
        if (path)
            return path;
    }
    error_set(error, ERROR_NOT_FOUND, "the plugin for QEMU is not where %s expects it",
              program ? program : "sonde");
    error_advise(error, "run it from its build folder or install it; copying it is not enough");
    return NULL;
}

void probe_files_free(struct probe_files *files)
{
    text_replace(&files->archive, NULL);
    text_replace(&files->preload, NULL);
    text_replace(&files->include_directory, NULL);
    text_replace(&files->source_directory, NULL);
}
