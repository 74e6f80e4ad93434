/* The phases that were asked for: where breakpoints belong, and what reaching one means. */
#ifndef CAPTURE_SWO_PHASE_BREAKPOINTS_H
#define CAPTURE_SWO_PHASE_BREAKPOINTS_H

#include "symbols/image_cache.h"

struct watched_phase {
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

struct watch {
    VECTOR(struct watched_phase) phases;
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
bool watch_check_phase(const char *text, struct error *error);

/* A function's or label's address, or a number. */
bool watch_find_address(const struct library *library, const char *name, uint32_t *address,
                        struct error *error);

/* The text has passed watch_check_phase(). */
bool watch_add(struct watch *watch, const char *text, const struct library *library,
               struct error *error);

/* Appends those that are needed now. */
void watch_breakpoints(const struct watch *watch, id_list *addresses);

/* Adds the runs that end here to the catalog. */
void watch_end_runs(struct watch *watch, const struct arrival *arrival, struct catalog *catalog);

/* The first phase that is waiting to start here, or null. */
struct watched_phase *watch_next_at(struct watch *watch, uint32_t pc);
void watch_begin_run(struct watched_phase *phase, const struct arrival *arrival);

bool watch_is_in_phase(const struct watch *watch);

/* How often the phase with the fewest runs has run. */
uint64_t watch_rounds(const struct watch *watch);

/* Warns of phases that were cut short, or that ran too seldom. */
void watch_judge(const struct watch *watch, struct catalog *catalog);

void watch_free(struct watch *watch);

#endif
