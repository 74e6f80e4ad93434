/* What registers and the stack hold after some instructions, in terms of what they held before. */
#ifndef SYMBOLS_PROLOGUE_MODEL_H
#define SYMBOLS_PROLOGUE_MODEL_H

#include "symbols/unwind.h"

/* After the general registers come those that say where an exception returns to. */
enum {
    MODEL_EXCEPTION_PC = UNWIND_REGISTERS, /* ELR_ELx, or mepc */
    MODEL_SUPERVISOR_PC,                   /* sepc */
    MODEL_REGISTERS,
};

#define MODEL_SLOTS 48

enum term_kind {
    TERM_UNKNOWN,
    TERM_CONSTANT, /* the offset */
    TERM_REGISTER, /* what register `base` held at first, plus the offset */
    TERM_LOADED,   /* the word that was at that address at first */
};

struct term {
    uint8_t kind;
    uint8_t base;
    int64_t offset;
};

/* A word of the stack that has been written. */
struct model_slot {
    int64_t offset; /* from the first stack pointer */
    struct term value;
};

struct frame_model {
    const struct unwind_machine *machine;
    struct term registers[MODEL_REGISTERS];
    size_t slot_count;
    struct model_slot slots[MODEL_SLOTS];
};

void model_start(struct frame_model *model, const struct unwind_machine *machine);

static inline struct term term_constant(int64_t value)
{
    return (struct term){TERM_CONSTANT, 0, value};
}

static inline bool term_is_from(struct term term, unsigned base)
{
    return term.kind == TERM_REGISTER && term.base == base;
}

struct term term_plus(struct term term, int64_t amount);
struct term term_sum(struct term left, struct term right, bool subtracts);

static inline void model_forget(struct frame_model *model, unsigned number)
{
    model->registers[number] = (struct term){TERM_UNKNOWN};
}

/* Of a word. Only stores to the stack are remembered. */
void model_store(struct frame_model *model, struct term address, struct term value);
struct term model_load(const struct frame_model *model, struct term address);

#endif
