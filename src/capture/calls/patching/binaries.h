/* The files that traced processes run, and what is to be patched in each. Any is planned once. */
#ifndef CAPTURE_CALLS_PATCHING_BINARIES_H
#define CAPTURE_CALLS_PATCHING_BINARIES_H

#include "capture/calls/patching/memory_map.h"
#include "decode/calls/processes.h"
#include "instrument/patch/selection.h"

struct binary_plan {
    struct image *image;
    struct code_map map; /* only its image and its machine */
    struct patch_plan plan;
    size_t chosen;      /* functions that are to make events, whether they can or not */
    uint64_t area_size; /* once it is known */
    bool has_been_used;
};

/* A plan, for where its binary lies in a process. */
struct placed_plan {
    struct binary_plan *binary;
    struct mapped_range code; /* with no path */
    uint64_t bias;
};

typedef VECTOR(struct placed_plan) placed_plan_list;

/* Set the first three members. */
struct binaries {
    struct processes *processes; /* it learns what each code stands for */
    patch_pattern_list patterns;
    bool takes_probed;

    struct string_map files; /* to a struct binary_file, by what identifies that */
    VECTOR(struct binary_file *) all;
};

void binaries_free(struct binaries *binaries);

/* Plans a program ahead, or says why it cannot be patched. `is_static` is set either way. */
bool binaries_check_program(struct binaries *binaries, const char *path, bool *is_static,
                            struct error *error);

struct process_plan {
    placed_plan_list placed;
    bool needs_agent; /* something is chosen, or may be in a library that is yet to come */
    bool may_lock_memory;
};

/* For the code that a process has mapped now. Free the plan's list whether or not this succeeds. */
bool binaries_plan_process(struct binaries *binaries, pid_t pid, const struct memory_map *map,
                           struct process_plan *plan, struct error *error);

/* `visit` gets each plan that has been made. */
void binaries_each_plan(const struct binaries *binaries,
                        void (*visit)(const struct binary_plan *binary, void *context),
                        void *context);

#endif
