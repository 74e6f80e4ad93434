/* Turns a plan into code for one place in one process. */
#ifndef INSTRUMENT_PATCH_TRAMPOLINES_H
#define INSTRUMENT_PATCH_TRAMPOLINES_H

#include "instrument/patch/plan.h"

/* A change to the program's code. A process keeps these, so that any recorder can undo them. */
struct code_patch {
    uint64_t address;
    uint64_t trampoline; /* where it leads */
    bool is_island;
    uint8_t size;
    uint8_t before[LONGEST_PATCH];
    uint8_t after[LONGEST_PATCH];
};

typedef VECTOR(struct code_patch) code_patch_list;

/* A thread that is about to run the one instruction can go on at the other. */
struct detour {
    uint64_t from;
    uint64_t to;
};

typedef VECTOR(struct detour) detour_list;

/* Set the first four members, and the assembly's start. */
struct trampolines {
    const struct code_map *map;
    uint64_t bias;
    uint64_t event_slot; /* where the addresses of the agent's hooks are stored */
    uint64_t tap_slot;

    struct assembly assembly;
    code_patch_list patches;
    detour_list detours; /* from inside the windows */
};

/* Appends a function's, which has no obstacle. */
void trampolines_add(struct trampolines *trampolines, const struct patch_plan *plan,
                     const struct planned_function *function);

void trampolines_free(struct trampolines *trampolines);

#endif
