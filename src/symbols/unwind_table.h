/*
 * Turns a whole .eh_frame of x86-64 or AArch64 into sorted rows. libdw answers for one address at a
 * time, and runs a function's instructions anew for each, which is too slow for a large program.
 */
#ifndef SYMBOLS_UNWIND_TABLE_H
#define SYMBOLS_UNWIND_TABLE_H

#include "symbols/unwind.h"
#include "symbols/unwind_row.h"

typedef VECTOR(struct unwind_row) unwind_table;

/* The code that one entry describes: a function, or a part of one. */
struct described_code {
    uint32_t start;
    uint32_t end;
    uint32_t exception_table; /* its language-specific data area (LSDA), or 0 */
};

typedef VECTOR(struct described_code) described_code_list;

/* `address` is the section's. The first row is for address 0. The caller frees the table. */
unwind_table unwind_table_parse(struct bytes section, uint64_t address,
                                const struct unwind_machine *machine);

/* The same for an image. What only its .debug_frame or its 32-bit tables describe is complex. */
unwind_table unwind_table_of_image(const struct image *image);

/* By its .eh_frame alone, whose entries it lists too, in no order. */
unwind_table unwind_table_with_code(const struct image *image, described_code_list *described);

#endif
