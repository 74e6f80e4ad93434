/* The phases that were asked for: where breakpoints belong, and what reaching one means. */
#ifndef CAPTURE_SWO_PHASE_BREAKPOINTS_H
#define CAPTURE_SWO_PHASE_BREAKPOINTS_H

#include "model/recording.h"
#include "symbols/image_cache.h"

struct phase_breakpoint {
    char *name;
    uint32_t start;
    uint32_t end; /* 0 for the return of the function at `start` */
    bool starts_function;
    uint64_t runs;
    uint64_t hertz; /* at its start; 0 until it is known */

    /* Of the run that is under way. */
    bool is_active;
    uint32_t exit;
    uint32_t stack; /* at the start: a return with less is a deeper call's, */
    uint32_t slack; /* and one with more than this more is on another stack */
    uint64_t start_time;
    uint64_t start_cycles;
};

struct phase_breakpoints {
    VECTOR(struct phase_breakpoint) phases;
    uint64_t repeat; /* 0 for no limit */
};

/* The core, halted at a breakpoint. */
struct arrival {
    uint32_t pc;
    uint32_t stack;
    uint32_t return_address;
    bool is_in_handler; /* then `stack` is where its exception frame lies */
    uint64_t time;
    uint64_t cycles;
};

/* Judges the form of NAME=START[..END]. */
bool phase_breakpoints_check(const char *text, struct error *error);

/* A function's or label's address, or a number. */
bool phase_breakpoints_find_address(const struct image_cache *images, const char *name,
                                    uint32_t *address, struct error *error);

/* The text has passed phase_breakpoints_check(). */
bool phase_breakpoints_add(struct phase_breakpoints *breakpoints, const char *text,
                           const struct image_cache *images, struct error *error);

/* Appends those that are needed now. */
void phase_breakpoints_addresses(const struct phase_breakpoints *breakpoints, id_list *addresses);

/* Adds the runs that end here to the catalog. */
void phase_breakpoints_end_runs(struct phase_breakpoints *breakpoints,
                                const struct arrival *arrival, struct catalog *catalog);

/* The first phase that is waiting to start here, or null. */
struct phase_breakpoint *phase_breakpoints_waiting_at(struct phase_breakpoints *breakpoints,
                                                      uint32_t pc);
void phase_breakpoint_begin_run(struct phase_breakpoint *phase, const struct arrival *arrival);

bool phase_breakpoints_any_active(const struct phase_breakpoints *breakpoints);

/* How often the phase with the fewest runs has run. */
uint64_t phase_breakpoints_rounds(const struct phase_breakpoints *breakpoints);

/* Warns of phases that were cut short, or that ran too seldom. */
void phase_breakpoints_judge(const struct phase_breakpoints *breakpoints,
                             struct diagnostics *diagnostics);

void phase_breakpoints_free(struct phase_breakpoints *breakpoints);

#endif
