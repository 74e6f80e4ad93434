#include "bench/scratch.h"

#include "os/files.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define OPEN_FOLDERS 16

/* Open to all, since a wrapper may change the user. Nothing in it has any content. */
#define FOLDER_MODE 0755
#define FILE_MODE 0644

char *scratch_file(uint64_t depth)
{
    char *path = memory_zeroed(depth, 2);

    for (size_t i = 0; i + 1 < depth; i++) {
        path[2 * i] = 'd';
        path[2 * i + 1] = '/';
    }
    path[2 * depth - 2] = 'f';
    return path;
}

char *scratch_filler(const char *scratch, uint64_t index)
{
    return text_format("%s/%" PRIu64, scratch, index);
}

/* Frees the path. */
static bool make_file(char *path, struct error *error)
{
    bool ok = mknod(path, S_IFREG | FILE_MODE, 0) == 0 ||
              error_set_system(error, "cannot create %s", path);

    free(path);
    return ok;
}

static bool fill(const char *scratch, uint64_t depth, uint64_t fillers, struct error *error)
{
    AUTO_FREE char *folder = text_copy(scratch);
    bool ok = true;

    for (uint64_t level = 0; ok && level < depth; level++) {
        ok = make_file(text_format("%s/f", folder), error);
        text_append(&folder, "/", "d");
        if (ok && mkdir(folder, FOLDER_MODE) != 0)
            ok = error_set_system(error, "cannot create %s", folder);
    }

    for (uint64_t i = 0; ok && i < fillers; i++)
        ok = make_file(scratch_filler(scratch, i), error);
    return ok;
}

char *scratch_create(uint64_t depth, uint64_t fillers, struct error *error)
{
    AUTO_FREE char *pattern = text_format("%s/sonde-bench-XXXXXX", file_temporary_directory());
    char *scratch =
        mkdtemp(pattern) && !chmod(pattern, FOLDER_MODE) ? realpath(pattern, NULL) : NULL;

    if (!scratch)
        error_set_system(error, "cannot make a folder in %s", file_temporary_directory());
    if (scratch && fill(scratch, depth, fillers, error))
        return scratch;

    scratch_remove(scratch);
    error_advise(error, "set TMPDIR to a folder that has room");
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void scratch_remove(char *scratch)
{
    if (scratch)
        nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(scratch);
}
