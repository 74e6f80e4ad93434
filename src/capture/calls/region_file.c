#include "capture/calls/region_file.h"

#include "base/map.h"
#include "base/units.h"
#include "core/layout.h"
#include "os/files.h"
#include "os/outfile.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Address space, not memory: a block for each of 16,000 threads that are alive at once. */
#define LARGEST_REGION GIBIBYTE
#define SCAN_WORDS 8192

/* Limits on file size and address space apply to the traced program too. */
static uint64_t permitted_size(void)
{
    struct rlimit limit;
    uint64_t size = LARGEST_REGION;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        size = MIN(size, limit.rlim_cur);
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        size = MIN(size, limit.rlim_cur / 8);
    return MAX(size, SONDE_REGION_MIN_SIZE);
}

bool region_file_fail(const struct region_place *place, struct error *error)
{
    error_set_system(error, "cannot make the probes' buffer in %s",
                     place->shared ? place->shared : place->directory);
    if (place->shared)
        return error_advise(error, "name a file that you may write, on a file system with room");
    return error_advise(error, "free some space there or enlarge it (docker run --shm-size), "
                               "or choose another folder with --buffer-dir");
}

static bool give_to_account(const struct region_file *file, const struct account *account)
{
    return !account || fchown(file->descriptor, account->user, account->group) == 0;
}

static int open_target(const struct region_file *file, int flags)
{
    return openat(file->target.folder, file->target.name,
                  flags | O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | file->target.nofollow,
                  OUTFILE_PRIVATE);
}

static bool create_target(struct region_file *file)
{
    file->descriptor = open_target(file, O_CREAT | O_EXCL);
    file->is_ours = file->descriptor >= 0;
    return file->is_ours;
}

/* A nameless file leaves nothing behind however we die, but only our own user can reach it. */
static bool create_own(struct region_file *file, const struct region_place *place,
                       struct error *error)
{
    file->size = permitted_size();
    if (place->account && !place->is_inherited) {
        file->name = text_format("%s/sonde-%d-%" PRIx64, place->directory, getpid(),
                                 map_key_of_text(time_now(), place->directory));
        if (!safe_path_follow(&file->target, file->name, error))
            return false;
        create_target(file);
    } else {
        file->descriptor = file_open_nameless(place->directory);
        file->name = text_format("/proc/%d/fd/%d", getpid(), file->descriptor);
    }
    return (file->descriptor >= 0 && give_to_account(file, place->account) &&
            ftruncate(file->descriptor, (off_t)file->size) == 0) ||
           region_file_fail(place, error);
}

/* Memory that nobody has used is zero. Anything else but an earlier region is somebody's data. */
static bool clear_range(const struct region_file *file, const char *path, struct error *error)
{
    static const uint64_t zeros[SCAN_WORDS];
    uint64_t words[SCAN_WORDS];
    bool was_region = false;

    for (uint64_t done = 0; done < file->size; done += sizeof(words)) {
        size_t size = MIN(sizeof(words), file->size - done);
        if (file_read_at(file->descriptor, words, size, file->offset + done) != (ssize_t)size)
            return error_set_system(error, "cannot read %s", path);

        was_region = was_region || (!done && words[0] == SONDE_REGION_MAGIC);
        if (memcmp(words, zeros, size) == 0)
            continue;
        if (!was_region) {
            error_set(error, ERROR_USAGE, "%s holds other data where the region would go", path);
            return error_advise(error, "check --offset and --size: the range must be all zero, or "
                                       "an earlier region");
        }
        if (pwrite(file->descriptor, zeros, size, (off_t)(file->offset + done)) != (ssize_t)size)
            return error_set_system(error, "cannot write %s", path);
    }
    return true;
}

static bool choose_range(struct region_file *file, const struct region_place *place,
                         struct error *error)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, ERROR_USAGE, "%s is not a regular file", place->shared);

    uint64_t length = (uint64_t)status.st_size;
    file->is_exposed = (status.st_mode & (S_IROTH | S_IWOTH)) ||
                       (safe_path_is_foreign(status.st_uid) &&
                        !(place->account && place->account->user == status.st_uid));
    file->offset = place->offset;
    file->size = place->size ? place->size
                 : length    ? length - MIN(length, file->offset)
                             : place->usual_size;
    if (!length && place->may_create)
        return ftruncate(file->descriptor, (off_t)(file->offset + file->size)) == 0 ||
               region_file_fail(place, error);

    if (file->size < SONDE_REGION_MIN_SIZE || file->offset + file->size > length) {
        error_set(error, ERROR_LIMIT, "the region does not fit in %s, which has %s", place->shared,
                  units_size(length).text);
        return error_advise(error,
                            "--offset counts from the start of the file, not from address 0");
    }
    return true;
}

static bool lock_range(const struct region_file *file, const char *path, struct error *error)
{
    struct flock lock = {
        .l_type = F_WRLCK,
        .l_whence = SEEK_SET,
        .l_start = (off_t)file->offset,
        .l_len = (off_t)file->size,
    };
    if (fcntl(file->descriptor, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES))
        return true;

    error_set(error, ERROR_BUSY, "another recorder is using that part of %s", path);
    return error_advise(error, "stop it, or give this one another file or --offset");
}

static bool open_shared(struct region_file *file, const struct region_place *place,
                        struct error *error)
{
    if (!safe_path_follow(&file->target, place->shared, error))
        return false;

    if (place->may_create && create_target(file)) {
        if (!give_to_account(file, place->account))
            return region_file_fail(place, error);
    } else if (place->may_create && errno != EEXIST) {
        return region_file_fail(place, error);
    } else if ((file->descriptor = open_target(file, 0)) < 0) {
        error_set_system(error, "cannot open %s", place->shared);
        return error_advise(error, "start what makes that file first, or run it after --");
    }

    char *whole_path = realpath(place->shared, NULL);
    file->name = whole_path ? whole_path : text_copy(place->shared);
    return choose_range(file, place, error) && lock_range(file, place->shared, error) &&
           clear_range(file, place->shared, error);
}

bool region_file_open(struct region_file *file, const struct region_place *place,
                      struct error *error)
{
    *file = (struct region_file){.descriptor = -1, .inherited = -1};
    file->folder = place->shared ? path_directory(place->shared) : text_copy(place->directory);
    if (place->shared && !open_shared(file, place, error))
        return false;
    if (!place->shared && !create_own(file, place, error))
        return false;
    if (!place->is_inherited)
        return true;

    file->inherited = dup(file->descriptor);
    text_replace(&file->name, text_format("%d", file->inherited));
    return file->inherited >= 0 || region_file_fail(place, error);
}

void region_file_close(struct region_file *file)
{
    if (file->is_ours)
        unlinkat(file->target.folder, file->target.name, 0);
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->inherited >= 0)
        close(file->inherited);
    safe_path_free(&file->target);
    free(file->name);
    free(file->folder);
}
