/* Finds where a stopped target's selected processor is: its function and, if asked, the callers. */
#ifndef CAPTURE_GDB_STACK_SAMPLER_H
#define CAPTURE_GDB_STACK_SAMPLER_H

#include "capture/gdb/target.h"
#include "symbols/symbolizer.h"
#include "symbols/unwind.h"

#define VIEWER_DEEPEST 128
#define VIEWER_BLOCK_SIZE 256

enum viewer_stacks {
    VIEWER_NO_STACKS,
    VIEWER_FRAME_POINTERS,
    VIEWER_DWARF,
};

/* A register that unwinding needs, with its DWARF number. */
struct needed_register {
    const struct target_register *which;
    unsigned number;
};

/* Set the first four members, and leave the rest zero. */
struct viewer {
    struct target *target;
    struct catalog *catalog;
    struct library *library;
    enum viewer_stacks stacks;

    struct namer *namer;
    const struct image *image; /* the first ELF file, which tells the machine; or null */
    const struct target_register *pc;
    const struct unwind_machine *machine;
    VECTOR(struct needed_register) needed;
    const struct target_register *process_stack; /* a Cortex-M's, if the stub shows it */
    struct unwinder unwinder;

    uint64_t stack_pointer;
    bool has_block;
    uint64_t block_address;
    char block[2 * VIEWER_BLOCK_SIZE];
    struct error *error;

    unsigned compared; /* functions whose code was compared with the target's memory */
    unsigned different;
    const struct image *suspect; /* the last that differed */

    /* Samples. */
    uint64_t unnamed;
    uint64_t without_callers;
    uint64_t without_process_stack;

    /* The result: addresses, innermost first, each within its call or instruction. */
    uint64_t addresses[VIEWER_DEEPEST];
    size_t count;
};

/* Before the target is greeted. */
void viewer_start(struct viewer *viewer);

/* After it: finds the registers. */
bool viewer_prepare(struct viewer *viewer, struct error *error);

/* Sets `addresses` and `count`. Where the stub only refuses, the cause is left empty. */
bool viewer_look(struct viewer *viewer, struct error *error);

/* Warns if the ELF file does not seem to be what the target runs, or stacks were cut short. */
void viewer_judge(const struct viewer *viewer, uint64_t samples);

void viewer_free(struct viewer *viewer);

#endif
