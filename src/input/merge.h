/* Several streams as one, with one catalog. Only one of them is open at a time. */
#ifndef INPUT_MERGE_H
#define INPUT_MERGE_H

#include "model/stream.h"

struct merge_parts {
    size_t count;
    char *const *names; /* for messages */
    struct stream *(*open)(void *context, size_t index, struct error *error);
    void *context;
    bool keeps_builds_apart; /* for whoever needs offsets, which differ from build to build */

    /* For whoever only adds threads up: each stream reuses the ids of the one before. */
    bool pools_threads;
};

/* Functions are matched by build id and address, or else by name and file. */
struct stream *merge_open(const struct merge_parts *parts, struct error *error);

#endif
