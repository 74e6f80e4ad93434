/* The functions on a sample's stack: from the kernel's chain, and from a copy of the user stack. */
#ifndef DECODE_PERF_STACK_H
#define DECODE_PERF_STACK_H

#include "decode/perf/sideband.h"
#include "decode/perf/stack_ends.h"
#include "symbols/unwind.h"

#define STACK_DEEPEST 1024

/* How a processor's registers appear in a sample. */
struct stack_machine {
    const char *name;   /* as uname(2) has it */
    uint64_t registers; /* those that unwinding wants, for sample_regs_user */
    unsigned pc;
    const struct register_set *wide;   /* for a 64-bit process */
    const struct register_set *narrow; /* for a 32-bit one; may be null */
    uint64_t link_register;            /* its bit; 0 if a call pushes its return address */
};

/* Set the first five members, and leave the rest zero. */
struct stack_reader {
    struct sideband *sideband;
    const struct stack_machine *machine; /* null if its stacks cannot be unwound */
    bool hides_kernel;                   /* its frames are all one, "[kernel]" */
    bool marks_lost;                     /* a stack is truncated wherever unwinding fails */
    bool joins_chain; /* the copy is unwound first, and the user's chain goes on from its end */
    struct unwinder unwinder;
    struct stack_ends ends; /* of all the stacks so far */

    uint32_t functions[STACK_DEEPEST]; /* innermost first */
    uint32_t offsets[STACK_DEEPEST];   /* of each caller's call, until inlined ones are added */
    size_t count;
    uint32_t offset;      /* in the innermost */
    size_t uninterrupted; /* the frames from this one on were interrupted by a signal */
    bool is_truncated;    /* the outermost is STACK_TRUNCATED */
    bool has_root;        /* one of them is where threads begin */
};

/* A null name stands for this machine. Returns null if there is no unwinder for it. */
const struct stack_machine *stack_find_machine(const char *name);

/* Sets `functions` and the members after it. `count` is never 0. */
void stack_read(struct stack_reader *reader, const struct perf_record *record,
                const struct perf_sample *sample, struct address_space *user);

void stack_drop_innermost(struct stack_reader *reader, size_t count);

/* If the sideband wants them. It comes last, after any rewriting of the frames. */
void stack_add_inlined(struct stack_reader *reader);

void stack_reader_free(struct stack_reader *reader);

#endif
