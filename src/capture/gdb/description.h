/* A target's registers: from its description (appendix G of GDB's manual), or GDB's defaults. */
#ifndef CAPTURE_GDB_DESCRIPTION_H
#define CAPTURE_GDB_DESCRIPTION_H

#include "base/vector.h"

struct target_register {
    char name[16];
    uint32_t number;
    uint32_t size;   /* in bytes */
    uint64_t offset; /* in the reply to `g` */
};

/* Set the first two members, and leave the rest zero. */
struct description {
    /* Returns a document for the description to free; or null. */
    char *(*fetch)(void *context, const char *name);
    void *context;

    VECTOR(struct target_register) registers;
    unsigned documents;
};

/* Reads target.xml and what it includes. Leaves no registers if there is none. */
void description_read(struct description *description);

/* For a stub that has none. `machine` is as in an ELF header; an unknown one adds nothing. */
void description_assume(struct description *description, unsigned machine, size_t word_size);

/* The first of some names, with blanks between, that a register has; or null. */
const struct target_register *description_find(const struct description *description,
                                               const char *names);

#endif
