/*
 * Finds a function's caller by reading its code, for assembly that has no unwinding tables. The
 * code is followed from the function's start to the frame's place, branches included. Where that
 * fails, or the start is not known, it is followed from that place to a return.
 */
#ifndef SYMBOLS_PROLOGUE_PROLOGUE_H
#define SYMBOLS_PROLOGUE_PROLOGUE_H

#include "symbols/prologue/effects.h"

/* Set `code` as it says, and `read_special`. The code must not change, as rules are remembered. */
struct prologue_reader {
    struct code_window code;

    /* Reads MODEL_EXCEPTION_PC or MODEL_SUPERVISOR_PC, given the code's context. */
    bool (*read_special)(void *context, unsigned number, uint64_t *value);

    struct map rules; /* by address */
};

/* Thumb, AArch64 and RISC-V. */
bool prologue_knows(const struct unwind_machine *machine);

/*
 * Makes the frame its caller's, or that of the code which it interrupted; or else leaves it alone,
 * and returns false. The frame reads memory by its `read`. The function is at `start`, as it runs,
 * and its size is 0 if that is not known.
 */
bool prologue_step(struct prologue_reader *reader, uint64_t start, uint64_t size,
                   struct unwind_frame *frame);

/* Whether the instruction before an address is a call. True if there is no code to see. */
bool prologue_follows_call(struct prologue_reader *reader, const struct unwind_machine *machine,
                           uint64_t address);

void prologue_reader_free(struct prologue_reader *reader);

#endif
