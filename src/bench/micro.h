/* The built-in workloads: one system call, over and over. */
#ifndef BENCH_MICRO_H
#define BENCH_MICRO_H

#include "base/memory.h"

#define MICRO_CHOICES "openat|stat|read|write|getppid"
#define MICRO_CALLS 1000 /* in a round */

enum micro_kind {
    MICRO_NONE = -1,
    MICRO_OPENAT,
    MICRO_STAT,
    MICRO_READ,
    MICRO_WRITE,
    MICRO_GETPPID,
};

struct micro {
    enum micro_kind kind;
    int descriptor; /* of the scratch folder, or of a device */
    char *path;
};

const char *micro_name(enum micro_kind kind);

/* The calls that it may be made with, as a list for syscalls_choose(). */
const char *micro_calls(enum micro_kind kind);

static inline bool micro_has_path(enum micro_kind kind)
{
    return kind == MICRO_OPENAT || kind == MICRO_STAT;
}

/* Opens what it needs, before a sandbox can object. Free it either way. */
bool micro_prepare(struct micro *micro, enum micro_kind kind, const char *scratch, uint64_t depth,
                   struct error *error);

/* Makes MICRO_CALLS calls, and says how long they took. */
bool micro_run(const struct micro *micro, uint64_t *elapsed, struct error *error);

void micro_free(struct micro *micro);

#endif
