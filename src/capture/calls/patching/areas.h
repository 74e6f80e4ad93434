/*
 * The memory that a recorder maps into a process: one *area* for the agent, and one near each
 * binary for its trampolines. An area is known by its file's name, and says what it is for and how
 * to undo it. So any recorder can clear up after one that died, and a child of fork needs no care.
 */
#ifndef CAPTURE_CALLS_PATCHING_AREAS_H
#define CAPTURE_CALLS_PATCHING_AREAS_H

#include "capture/calls/patching/remote_call.h"
#include "instrument/patch/trampolines.h"

struct area_header {
    uint64_t magic;
    uint64_t size;
    uint64_t recorder; /* a random number of its own */

    /* Of the agent's area. */
    uint64_t roster;     /* the address of its struct sonde_agent_roster */
    uint64_t extras;     /* of its struct sonde_agent_extras */
    uint64_t threads;    /* and of its threads' states */
    uint64_t region;     /* which lies within the area too */
    uint64_t event_hook; /* these two are in every area */
    uint64_t tap_hook;

    /* Of a binary's. */
    uint64_t code; /* where that is mapped */
    uint64_t inode;
    uint64_t patches; /* the offset of its list of struct code_patch */
    uint64_t patch_count;
};

struct area {
    uint64_t start;
    struct area_header header;
};

typedef VECTOR(struct area) area_list;

/* `memory` is the process's, from /proc. The caller frees the list. */
area_list areas_find(const struct memory_map *map, int memory);

/* That of the agent, or null. */
const struct area *areas_agent(const area_list *areas);

/* That of the binary whose code this is, or null. */
const struct area *areas_of_code(const area_list *areas, const struct mapped_range *code);

/* Whether the binary that it was for has been unloaded. */
bool area_is_orphan(const struct area *area, const struct memory_map *map);

/* Maps these contents, which start with room for the header. */
bool area_map(struct area *area, byte_buffer *contents, struct remote_caller *caller,
              struct error *error);
bool area_unmap(const struct area *area, struct remote_caller *caller, struct error *error);

/*
 * Gives the program its own code back, sets `is_restored`, and unmaps them. While a thread is in
 * one, that fails with ERROR_BUSY. The caller must not have begun.
 */
bool areas_remove(const area_list *areas, struct remote_caller *caller, bool *is_restored,
                  struct error *error);

#endif
