/* The Linux kernel that runs here. */
#ifndef SYMBOLS_KERNEL_H
#define SYMBOLS_KERNEL_H

#include "symbols/image.h"

/* What recordings call a Linux kernel. Its modules are "[NAME]". */
#define KERNEL_MODULE_PATH "[kernel]"

/* Empty if it has none. */
struct build_id kernel_build_id(void);

/* Its symbols and its modules', at the addresses of this boot. */
struct image *kernel_open_symbols(struct error *error);

/* The code that it maps into every process of our own word size; or null. */
struct image *kernel_open_vdso(const struct symbol_search *search);

#endif
