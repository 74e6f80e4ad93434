#include "decode/sidecar_files.h"

#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

int sidecar_files_open(struct sidecar_files *sidecars, const char *path, const char *name)
{
    if (!sidecars)
        return -1;

    vector_each(file, &sidecars->files) {
        if (strcmp(file->name, name) == 0)
            return file->descriptor;
    }
    if (sidecars->is_sealed)
        return -1;

    AUTO_FREE char *beside = text_format("%.*s%s", (int)(path_base(path) - path), path, name);
    int descriptor = open(beside, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0)
        vector_push(&sidecars->files, (struct sidecar_file){text_copy(name), descriptor});
    return descriptor;
}

static void add_if_matching(text_list *names, const char *name, const char *prefix)
{
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        vector_push(names, text_copy(name));
}

text_list sidecar_files_list(const struct sidecar_files *sidecars, const char *path,
                             const char *prefix)
{
    text_list names = {0};
    if (!sidecars)
        return names;
    if (sidecars->is_sealed) {
        vector_each(file, &sidecars->files)
            add_if_matching(&names, file->name, prefix);
        return names;
    }

    AUTO_FREE char *directory = path_directory(path);
    DIR *folder = opendir(directory);
    if (!folder)
        return names;

    for (const struct dirent *entry; (entry = readdir(folder));)
        add_if_matching(&names, entry->d_name, prefix);
    closedir(folder);
    return names;
}

void sidecar_files_free(struct sidecar_files *sidecars)
{
    vector_each(file, &sidecars->files) {
        free(file->name);
        close(file->descriptor);
    }
    vector_free(&sidecars->files);
    sidecars->is_sealed = false;
}
