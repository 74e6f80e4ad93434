/* Finds the symbols of what a sideband has mapped. A file is used only if it is the one that ran.
 */
#ifndef DECODE_PERF_SIDEBAND_FILES_H
#define DECODE_PERF_SIDEBAND_FILES_H

#include "decode/perf/sideband.h"

#define PERF_KERNEL_PATH "[kernel.kallsyms]"

/* Whether a mapping's name is a path, unlike "[vdso]" and "//anon". */
static inline bool sideband_is_file(const char *name)
{
    return name[0] == '/' && name[1] != '/';
}

/* The catalog's function for a file that is one `symbol`. */
uint32_t sideband_function_of_symbol(struct sideband *sideband, struct mapped_file *file);

/* Opens the mapping's file, unless that has been done, and works out the bias. */
void sideband_open_mapping(struct sideband *sideband, struct mapping *mapping);

/* Likewise for the kernel. It takes some 0.1 s, so a live source may want it done beforehand. */
void sideband_open_kernel(struct sideband *sideband);

#endif
