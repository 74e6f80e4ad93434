/* Finds where a stopped target's selected processor is: its function and, if asked, the callers. */
#ifndef CAPTURE_GDB_STACK_SAMPLER_H
#define CAPTURE_GDB_STACK_SAMPLER_H

#include "capture/gdb/stack_walker.h"
#include "symbols/symbolizer.h"

enum stack_sampler_stacks {
    STACK_SAMPLER_NO_STACKS,
    STACK_SAMPLER_FRAME_POINTERS,
    STACK_SAMPLER_DWARF,
};

/* Set the first four members, and leave the rest zero. */
struct stack_sampler {
    struct target *target;
    struct catalog *catalog;
    struct image_cache *images;
    enum stack_sampler_stacks stacks;

    struct symbolizer *symbolizer;
    const struct image *image; /* the first ELF file, which tells the machine; or null */
    const struct target_register *pc;
    struct stack_walker walker;

    unsigned compared; /* functions whose code was compared with the target's memory */
    unsigned different;
    const struct image *suspect; /* the last that differed */

    uint64_t unnamed; /* samples */

    /* The result: addresses, innermost first, each within its call or instruction. */
    uint64_t addresses[STACK_WALKER_DEEPEST];
    size_t count;
};

/* Before the target is greeted. */
void stack_sampler_start(struct stack_sampler *sampler);

/* After it: finds the registers. */
bool stack_sampler_prepare(struct stack_sampler *sampler, struct error *error);

/* Sets `addresses` and `count`. Where the stub only refuses, the code is ERROR_NONE. */
bool stack_sampler_look(struct stack_sampler *sampler, struct error *error);

/* Warns if the ELF file does not seem to be what the target runs, or stacks were cut short. */
void stack_sampler_judge(const struct stack_sampler *sampler, uint64_t samples);

void stack_sampler_free(struct stack_sampler *sampler);

#endif
