/* Puts inlined functions into stacks, and says when too much code cannot have any. */
#ifndef SYMBOLS_INLINING_H
#define SYMBOLS_INLINING_H

#include "symbols/symbolizer.h"

/* Set the first two members, and leave the rest zero. */
struct inlining {
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct map known;   /* from a function and an offset to 1 + an index in `chains` */
    id_list chains;     /* each is a count, and then that many functions */
    struct map samples; /* by the function that they fell in */
};

struct inlined_chain {
    const uint32_t *functions; /* outermost first; valid until the next call */
    size_t count;
};

/* What is inlined at an offset in a function. Nothing is at NO_OFFSET. */
struct inlined_chain inlining_at(struct inlining *inlining, uint32_t function, uint32_t offset);

/* A sample's offset, as it is given when an inlined function is on top of this one. */
uint32_t inlining_address(const struct inlining *inlining, uint32_t function, uint32_t offset);

/*
 * Appends a frame to a stack that is innermost first: what is inlined at the offset, and then the
 * function. Returns the offset that a sample there is to have.
 */
uint32_t inlining_add_frame(struct inlining *inlining, uint32_t function, uint32_t offset,
                            id_list *stack);

/* Counts samples, or instructions, towards the warning. */
void inlining_note(struct inlining *inlining, uint32_t function, uint64_t samples);

/* Warns of a module that has no binary or no debug information, and at least `fewest` of those. */
void inlining_judge(const struct inlining *inlining, uint64_t fewest, const char *noun);

/* Puts on record that stacks have their inlined functions. Add any type of samples first. */
void inlining_declare(struct catalog *catalog);

/* Says why tracks of this type have no inlined functions, and what to do. */
void inlining_warn_of_no_effect(struct catalog *catalog, const struct track_type *type);

/* For when ids of functions may have been given to others. */
void inlining_forget_chains(struct inlining *inlining);

void inlining_free(struct inlining *inlining);

#endif
