#include "bench/micro.h"

#include "bench/scratch.h"
#include "os/time.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Files are closed between bursts, off the clock. This many fit the first table of descriptors. */
#define BURST 50

static const struct {
    const char *name;
    const char *calls;
    const char *device;
} micros[] = {
    [MICRO_OPENAT] = {"openat", "openat"},        [MICRO_STAT] = {"stat", "%stat"},
    [MICRO_READ] = {"read", "read", "/dev/zero"}, [MICRO_WRITE] = {"write", "write", "/dev/null"},
    [MICRO_GETPPID] = {"getppid", "getppid"},
};

const char *micro_name(enum micro_kind kind)
{
    return micros[kind].name;
}

const char *micro_calls(enum micro_kind kind)
{
    return micros[kind].calls;
}

bool micro_prepare(struct micro *micro, enum micro_kind kind, const char *scratch, uint64_t depth,
                   struct error *error)
{
    bool has_path = micro_has_path(kind);
    const char *opened = has_path ? scratch : micros[kind].device;

    *micro = (struct micro){kind, -1, has_path ? scratch_file(depth) : NULL};
    if (!opened)
        return true;

    micro->descriptor = open(opened, (has_path ? O_PATH : O_RDWR) | O_CLOEXEC);
    return micro->descriptor >= 0 || error_set_system(error, "cannot open %s", opened);
}

static long call_once(const struct micro *micro)
{
    struct stat status;
    char byte = 0;

    switch (micro->kind) {
    case MICRO_OPENAT:
        return syscall(SYS_openat, micro->descriptor, micro->path, O_RDONLY);
    case MICRO_STAT:
        return fstatat(micro->descriptor, micro->path, &status, 0);
    case MICRO_READ:
        return syscall(SYS_read, micro->descriptor, &byte, 1);
    case MICRO_WRITE:
        return syscall(SYS_write, micro->descriptor, &byte, 1);
    default:
        return syscall(SYS_getppid);
    }
}

bool micro_run(const struct micro *micro, uint64_t *elapsed, struct error *error)
{
    long results[BURST];

    *elapsed = 0;
    for (size_t done = 0; done < MICRO_CALLS; done += BURST) {
        uint64_t start = time_now();
        for (size_t i = 0; i < BURST; i++) {
            if ((results[i] = call_once(micro)) < 0)
                return error_set_system(error, "%s failed", micro_name(micro->kind));
        }
        *elapsed += time_now() - start;

        for (size_t i = 0; micro->kind == MICRO_OPENAT && i < BURST; i++)
            close((int)results[i]);
    }
    return true;
}

void micro_free(struct micro *micro)
{
    if (micro->descriptor >= 0)
        close(micro->descriptor);
    free(micro->path);
}
