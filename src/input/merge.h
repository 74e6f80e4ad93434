/* Several streams as one, with one catalog. Only one of them is open at a time. */
#ifndef INPUT_MERGE_H
#define INPUT_MERGE_H

#include "input/selection.h"

struct merge_parts {
    size_t count;
    char *const *names; /* for messages */

    /* With no selection, the stream is opened only to see what tracks it has. */
    struct stream *(*open)(void *context, size_t index, const struct selection *selection,
                           struct error *error);
    void *context;
    bool keeps_builds_apart; /* for whoever needs offsets, which differ from build to build */

    /* For whoever only adds threads up: each stream reuses the tracks of the one before. */
    bool pools_tracks;
};

/*
 * The tracks are chosen from those of all the parts, so their order does not matter. Tracks of one
 * kind add up. Functions are matched by build id and address, or else by name and file.
 * Threads stay apart, except in periods of one recording that are given in order.
 */
struct stream *merge_open(const struct merge_parts *parts, const struct selection *selection,
                          struct error *error);

#endif
