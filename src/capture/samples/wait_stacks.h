/* The stacks of waits and of their wakers. All are innermost first. */
#ifndef CAPTURE_SAMPLES_WAIT_STACKS_H
#define CAPTURE_SAMPLES_WAIT_STACKS_H

#include "capture/samples/probed_stack.h"
#include "capture/samples/watch.h"
#include "decode/perf/translate.h"

struct wait_stacks {
    struct stack_reader reader; /* apart from the samples', so that their counts are their own */
    struct frame_roles *probed; /* if the frames are to be named as probes name them; or null */
    uint32_t module;            /* 1 + that of the system calls, or 0 */
    struct map calls;           /* to 1 + a function */
    VECTOR(uint8_t) roles;      /* by function */
};

/* Reads stacks as the translator does. */
void wait_stacks_start(struct wait_stacks *stacks, const struct translator *translator);
void wait_stacks_free(struct wait_stacks *stacks);

/* The frame that stands for a system call. */
uint32_t wait_stacks_call(struct wait_stacks *stacks, uint32_t call);

/* Appends the frames of a sample, or of a sighting, less the kernel's tracing itself. */
void wait_stacks_add_sample(struct wait_stacks *stacks, const struct perf_record *record,
                            const struct perf_sample *sample, id_list *stack);
void wait_stacks_add_seen(struct wait_stacks *stacks, struct watch *watch, const struct seen *seen,
                          id_list *stack);

/*
 * Sets a waker's stack. Returns false if that was an interrupt, and not the sighting's thread. A
 * packet for this machine arrives in a soft interrupt, and is its sender's doing all the same.
 */
bool wait_stacks_of_waker(struct wait_stacks *stacks, struct watch *watch, const struct seen *seen,
                          id_list *stack);

#endif
