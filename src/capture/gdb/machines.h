/* The processors whose stacks can be followed, and their registers in stubs' several spellings. */
#ifndef CAPTURE_GDB_MACHINES_H
#define CAPTURE_GDB_MACHINES_H

#include "capture/gdb/description.h"
#include "symbols/unwind.h"

size_t machine_word_size(const struct image *image);

/* By the image, or if that is null by the names of the registers. Null for any other machine. */
const struct unwind_machine *machine_find(const struct description *description,
                                          const struct image *image);

/* By its DWARF number; or null. */
const struct target_register *machine_register(const struct description *description,
                                               const struct unwind_machine *machine,
                                               unsigned number);

#endif
