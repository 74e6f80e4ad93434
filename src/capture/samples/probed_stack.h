/*
 * Rewrites a sampled stack of a program with probes into the one that the probes would have seen,
 * so that a function and a call path are the same on both tracks.
 */
#ifndef CAPTURE_SAMPLES_PROBED_STACK_H
#define CAPTURE_SAMPLES_PROBED_STACK_H

#include "decode/perf/stack.h"
#include "symbols/exclusion.h"

/* What has been found out about frames. Set the first member, and leave the rest zero. */
struct frame_roles {
    const struct exclusions *exclusions;
    VECTOR(struct frame_role) by_function;
    VECTOR(struct module_role) by_module;
};

/* Where a sample fell. What a probe calls is part of it, and a signal handler is the program's. */
enum probed_place {
    PLACE_PROGRAM,
    PLACE_HOOK,
    PLACE_STUB,
    PLACE_WAIT, /* for the recorder */
};

/*
 * Drops the C library's start-up code, excluded functions and the stubs of a procedure linkage
 * table, and names a cold part as its function. Only a stack of the program's is rewritten.
 */
enum probed_place probed_stack_rewrite(struct frame_roles *roles, struct stack_reader *stack);

/* Looks up, once, the ids that probes go by: those in the task's own namespace. */
void probed_identify(struct task *task);

void frame_roles_free(struct frame_roles *roles);

#endif
