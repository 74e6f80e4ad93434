/*
 * What one instruction does to a frame, and where it goes next. Moves, additions, and loads and
 * stores of words are followed. Of any other instruction, only that it overwrites its result.
 */
#ifndef SYMBOLS_PROLOGUE_EFFECTS_H
#define SYMBOLS_PROLOGUE_EFFECTS_H

#include "symbols/prologue/model.h"

/* Set the first two members. `fetch` gives the code from an address on, or nothing. */
struct code_window {
    struct bytes (*fetch)(void *context, uint64_t address);
    void *context;

    struct bytes bytes;
    uint64_t address;
    bool failed; /* some read had no code; for the reader to clear */
};

/* Little-endian, and 2 or 4 bytes. Zero where there is no code. */
uint32_t code_window_read(struct code_window *code, uint64_t address, size_t size);

enum effect_kind {
    EFFECT_NEXT,
    EFFECT_CALL,
    EFFECT_BRANCH,   /* to the target, or to the next instruction */
    EFFECT_JUMP,     /* to the target */
    EFFECT_INDIRECT, /* to `destination`: a return, a tail call or a switch */
    EFFECT_RESUME,   /* the same, out of an exception */
};

struct effect {
    enum effect_kind kind;
    size_t size;
    uint64_t target;
    struct term destination;
};

typedef struct effect effect_finder(struct frame_model *model, struct code_window *code,
                                    uint64_t address);

effect_finder effect_of_thumb;
effect_finder effect_of_aarch64;
effect_finder effect_of_riscv;

static inline uint32_t bits_at(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & (UINT32_MAX >> (31 - high + low));
}

static inline int64_t bits_signed(uint32_t value, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (value ^ sign) - sign;
}

static inline struct effect effect_to(enum effect_kind kind, uint64_t address, int64_t distance)
{
    return (struct effect){kind, .target = address + (uint64_t)distance};
}

static inline struct effect effect_through(enum effect_kind kind, struct term destination)
{
    return (struct effect){kind, .destination = destination};
}

#define EFFECT_NONE ((struct effect){EFFECT_NEXT})
#define EFFECT_DEAD_END ((struct effect){EFFECT_INDIRECT})

#endif
