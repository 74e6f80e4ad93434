/* A sink that counts samples and system calls on their way to another. */
#ifndef CAPTURE_TALLY_H
#define CAPTURE_TALLY_H

#include "model/stream.h"

#include <stdatomic.h>

struct tally {
    struct sink sink;
    struct sink *output;
    bool has_samples; /* whether the catalog's tracks can have any */
    bool has_syscalls;
    _Atomic uint64_t samples;
    _Atomic uint64_t syscalls;
};

/* Returns the sink to use: `output` itself, if the tracks can have neither. */
struct sink *tally_start(struct tally *tally, const struct catalog *catalog, struct sink *output);

#endif
