#include "os/kept_files.h"

#include "os/files.h"

#include <errno.h>
#include <unistd.h>

static bool is_unchanged(const struct kept_file *file)
{
    struct stat now;

    return lstat(file->path, &now) == 0 && file_is_unchanged(&file->status, &now);
}

bool kept_files_add(struct kept_files *kept, const char *path, struct error *error)
{
    struct stat status;
    if (!kept->limit || lstat(path, &status) != 0)
        return true;

    vector_push(&kept->files, (struct kept_file){text_copy(path), status});
    if (kept->files.count <= kept->limit)
        return true;

    struct kept_file *oldest = &kept->files.items[0];
    bool ok = !is_unchanged(oldest) || unlink(oldest->path) == 0 || errno == ENOENT ||
              error_set_system(error, "cannot delete %s", oldest->path);
    free(oldest->path);
    vector_drop_leading(&kept->files, 1);
    return ok;
}

void kept_files_free(struct kept_files *kept)
{
    vector_each(file, &kept->files)
        free(file->path);
    vector_free(&kept->files);
}
