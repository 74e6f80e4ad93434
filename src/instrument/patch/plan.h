/*
 * Chooses the instructions that make way for jumps. A *window* is a run of them that control enters
 * only at the first. A jump over its first bytes leads to a trampoline, which holds them all.
 *
 * Where there is room only for a short jump, that leads to an *island*: a full jump in spare bytes
 * nearby. No jump crosses a page, and an island shares its window's. So whichever pages have been
 * written when a recorder dies, the program is whole.
 *
 * A function that starts with a call, or a push and a call, has room for neither. That call is its
 * first window, and goes to the trampoline instead, which then jumps to the callee.
 */
#ifndef INSTRUMENT_PATCH_PLAN_H
#define INSTRUMENT_PATCH_PLAN_H

#include "instrument/patch/sites.h"
#include "symbols/signatures/signature.h"

struct patch_window {
    uint32_t first; /* of the plan's sites */
    uint32_t count;
    uint32_t island; /* or 0 */
};

struct planned_function {
    /* The caller sets these. */
    uint32_t address;
    uint32_t code; /* of its events; 0 if it is to make none */
    uint32_t tap;  /* an enum sonde_tap, for its entry; or 0 */
    bool is_named_exactly;
    bool wants_values;
    const struct signature *signature; /* null unless they are wanted, and known */

    enum obstacle obstacle; /* the caller may know of one */
    uint32_t first_window;  /* that one has the entry */
    uint32_t window_count;

    /* If it was named exactly and has an obstacle: of the plan's, where uprobes would do. */
    uint32_t first_exit;
    uint32_t exit_count;
    bool has_uprobes; /* the recorder sets this */
};

struct patch_plan {
    VECTOR(struct planned_function) functions;
    VECTOR(struct patch_window) windows;
    patch_site_list sites;
    id_list exits;
    VECTOR(struct signature *) signatures;
};

/* Gives each function windows, or an obstacle. It uses up the map's spare bytes. */
void patch_plan_make(struct patch_plan *plan, struct code_map *map);
void patch_plan_free(struct patch_plan *plan);

#endif
