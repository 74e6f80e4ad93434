#include "decode/sidecar_files.h"

#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

int companions_open(struct companions *companions, const char *path, const char *name)
{
    if (!companions)
        return -1;

    vector_each(file, &companions->files) {
        if (strcmp(file->name, name) == 0)
            return file->descriptor;
    }
    if (companions->is_sealed)
        return -1;

    char *beside = text_format("%.*s%s", (int)(path_base(path) - path), path, name);
    int descriptor = open(beside, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0)
        vector_push(&companions->files, (struct companion){text_copy(name), descriptor});
    free(beside);
    return descriptor;
}

static void add_if_matching(text_list *names, const char *name, const char *prefix)
{
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        vector_push(names, text_copy(name));
}

text_list companions_list(const struct companions *companions, const char *path, const char *prefix)
{
    text_list names = {0};
    if (!companions)
        return names;
    if (companions->is_sealed) {
        vector_each(file, &companions->files)
            add_if_matching(&names, file->name, prefix);
        return names;
    }

    char *directory = path_directory(path);
    DIR *folder = opendir(directory);
    free(directory);
    if (!folder)
        return names;

    for (const struct dirent *entry; (entry = readdir(folder));)
        add_if_matching(&names, entry->d_name, prefix);
    closedir(folder);
    return names;
}

void companions_free(struct companions *companions)
{
    vector_each(file, &companions->files) {
        free(file->name);
        close(file->descriptor);
    }
    vector_free(&companions->files);
    companions->is_sealed = false;
}
