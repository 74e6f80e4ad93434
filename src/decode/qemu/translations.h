/*
 * The code that QEMU has translated, from the plugin's table. One of QEMU's blocks is cut into
 * pieces wherever a function or a phase begins within it.
 */
#ifndef DECODE_QEMU_TRANSLATIONS_H
#define DECODE_QEMU_TRANSLATIONS_H

#include "core/qemu_region.h"
#include "decode/qemu/effect.h"
#include "decode/qemu/images.h"
#include "decode/qemu/landmarks.h"

/* What a piece does to the stack's depth, in bytes. */
struct stack_growth {
    int64_t peak;
    int64_t total;
    int64_t by_call; /* the part of that which its last instruction pushes, as x86's calls do */
    bool is_unknown; /* it may grow by more */
    bool restores;   /* it sets the stack pointer from a frame pointer */
};

struct qemu_piece {
    struct flow_block block; /* its routine's `file` is a struct image */
    struct qemu_piece *following;
    uint32_t index;
    bool is_plain; /* it is a whole translation, and to enter it takes nothing but its transition */
    bool moves_stack;
    landmark_set landmarks; /* at its start */
    struct stack_growth growth;
    const struct image *different; /* as in its origin */
};

struct qemu_translation {
    uint64_t address;
    struct bytes code; /* as in the table */
    uint32_t instructions;
    effect_reader *read_effect;
    struct qemu_origin origin;
};

/* Set the first four, and leave the rest zero. */
struct qemu_translations {
    enum qemu_family family;
    bool is_system;
    struct qemu_images images;
    struct landmarks *landmarks;

    bool is_cortex_m;
    VECTOR(struct qemu_translation) list;
    VECTOR(struct qemu_piece *) firsts; /* by translation */
    VECTOR(struct qemu_piece *) pieces;
    struct map parts;    /* the first pieces of translations that ran in part */
    struct map routines; /* by symbol */
    struct map vectors;  /* by address: 1 + the exception's number, or just 1 */
};

/* Notes the handlers in the given images' vector tables, if they have any. */
void qemu_translations_start(struct qemu_translations *translations);

/* Takes whole entries, whose bytes must stay where they are. False if they are damaged. */
bool qemu_translations_read(struct qemu_translations *translations, struct bytes table);

/* The first piece of some of a translation's instructions. `index` counts from 0. */
struct qemu_piece *qemu_translations_part(struct qemu_translations *translations, uint32_t index,
                                          uint32_t skipped, uint32_t count);

void qemu_translations_note_vector(struct qemu_translations *translations,
                                   struct flow_block *block);

void qemu_translations_free(struct qemu_translations *translations);

#endif
