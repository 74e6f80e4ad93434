/*
 * The runs of the phases that were asked for, and how deep the stack gets in each. QEMU need not
 * show registers for that, as the instructions say how they move the stack pointer.
 */
#ifndef DECODE_QEMU_PHASE_RUNS_H
#define DECODE_QEMU_PHASE_RUNS_H

#include "decode/flow/call_stack.h"
#include "decode/qemu/translations.h"

struct wanted_phase {
    char *name;
    landmark_set start;
    landmark_set end; /* 0 for the return of the function at its start */
    uint64_t runs;    /* that have ended */
    bool was_cut;
    bool was_paused; /* during a run */
};

/* All zero is an empty one. */
struct wanted_phases {
    VECTOR(struct wanted_phase) list;
    uint64_t repeat; /* 0 for no limit */
};

/* Judges the form of NAME=START[..END]. */
bool wanted_phases_check(const char *text, struct error *error);

/* The text has passed that. See landmarks_add() for the rest. */
bool wanted_phases_add(struct wanted_phases *phases, const char *text, struct landmarks *landmarks,
                       const struct image_cache *images, bool may_come_later, struct error *error);

/* Whether each has run as often as `repeat` says. */
bool wanted_phases_are_done(const struct wanted_phases *phases);

/* Warns of those that were cut short, or that ran too seldom. */
void wanted_phases_judge(const struct wanted_phases *phases, struct diagnostics *diagnostics);

void wanted_phases_free(struct wanted_phases *phases);

/* Where a processor is, about to run a piece. */
struct phase_moment {
    const struct qemu_piece *piece;
    uint64_t time;
    struct flow_place place;
    size_t handlers;  /* that are running */
    uint64_t handler; /* if the piece is in the top frame of the innermost: its serial number */
    uint64_t pid;
};

/* The stack's depth in a frame, in bytes from where the phase began. */
struct frame_depth {
    int64_t before_call;
    int64_t at_entry;
};

struct phase_run {
    struct wanted_phase *phase;
    struct phase_moment start;

    bool is_away; /* a handler or another task is running, on a stack of its own */
    bool is_unknown;
    bool was_restored;
    int64_t depth;
    int64_t deepest;
    int64_t by_call;
    size_t frame;                      /* the depth of the call stack */
    VECTOR(struct frame_depth) frames; /* by that depth */
};

/* Those that are under way on one processor. All zero is none. */
typedef VECTOR(struct phase_run) phase_run_list;

/*
 * After each move while a run is under way, and at each landmark. Returns whether any run began or
 * ended. Those that ended are in the catalog.
 */
bool phase_runs_arrive(phase_run_list *runs, struct wanted_phases *phases,
                       const struct phase_moment *moment, struct catalog *catalog);

/* For each piece that runs while any is under way. */
void phase_runs_pass(phase_run_list *runs, const struct qemu_piece *piece);

/* Ends them all, as cut short, and frees the list. */
void phase_runs_cut(phase_run_list *runs, uint64_t time, struct catalog *catalog);

#endif
