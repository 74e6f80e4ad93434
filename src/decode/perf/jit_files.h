/* Opens a process's perf map or jitdump. Anybody may have put anything at such a path. */
#ifndef DECODE_PERF_JIT_FILES_H
#define DECODE_PERF_JIT_FILES_H

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct jit_writer {
    uint32_t pid;
    uint32_t own_pid;   /* in its own namespace */
    uint64_t started;   /* a date, in nanoseconds, that its files cannot be older than; or 0 */
    bool was_seen;      /* in /proc; if not, the rest is unknown */
    bool has_own_files; /* its /tmp is not ours */
    uid_t user;
};

/*
 * Looks a process up, if it still runs. One that started after the date `latest` only has the same
 * id. `earliest` stands in for the start of one that is gone.
 */
struct jit_writer jit_writer_find(uint32_t pid, uint64_t earliest, uint64_t latest);

/*
 * The path is as the process sees it, and the sysroot may be null. Returns -1 with ERROR_NOT_FOUND
 * if nothing is there. With any other code, the cause says what is wrong with the file.
 */
int jit_file_open(const struct jit_writer *writer, const char *sysroot, const char *path,
                  struct error *error);

#endif
