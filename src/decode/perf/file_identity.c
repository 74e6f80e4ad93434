#include "decode/perf/file_identity.h"

#include "base/memory.h"
#include "os/files.h"
#include "os/time.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static uint64_t date_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return time_of_timespec(now);
}

/* A date in the future is by some other machine's clock, and shows nothing. */
static bool is_after(struct timespec time, uint64_t date)
{
    return date && time_of_timespec(time) > date && time_of_timespec(time) <= date_now();
}

/* Only some file systems will say. Despite the request's type, they write 32 bits. */
static bool has_other_generation(const char *path, uint64_t generation)
{
    uint32_t own[2] = {0};
    AUTO_CLOSE int descriptor =
        generation ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (descriptor < 0)
        return false;

    bool is_known = ioctl(descriptor, FS_IOC_GETVERSION, own) == 0 && own[0];
    return is_known && own[0] != (uint32_t)generation;
}

enum file_match file_identity_match(const struct file_identity *identity, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return FILE_MISSING;

    bool is_touched = is_after(status.st_ctim, identity->mapped.start);
    bool is_other = (identity->inode && identity->inode != status.st_ino) ||
                    has_other_generation(path, identity->generation);

    if (is_after(status.st_mtim, identity->mapped.end) || (is_other && is_touched))
        return FILE_REPLACED;

    /* As it ends, perf links each binary into ~/.debug, which touches the inode and no byte. */
    if (status.st_nlink > 1 && !is_after(status.st_mtim, identity->mapped.start))
        is_touched = false;
    return is_touched ? FILE_TOUCHED : is_other ? FILE_OTHER_INODE : FILE_SAME;
}

uint64_t file_identity_changed_at(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? time_of_timespec(status.st_ctim) : 0;
}

struct time_range file_identity_writing_time(int descriptor)
{
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) != 0)
        return (struct time_range){0};

    uint64_t end = (uint64_t)status.stx_mtime.tv_sec * SECOND + status.stx_mtime.tv_nsec;
    uint64_t birth = (uint64_t)status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
    return (struct time_range){status.stx_mask & STATX_BTIME && birth ? MIN(birth, end) : end, end};
}

uint64_t file_identity_date_of(uint64_t time)
{
    return date_now() - time_now() + time;
}
