/* A temporary folder, with files to open at each depth and files to make idle rules for. */
#ifndef BENCH_SCRATCH_H
#define BENCH_SCRATCH_H

#include "base/memory.h"

#define DEEPEST_PATH 1000

/* Returns its path, which has no symbolic links; or null. */
char *scratch_create(uint64_t depth, uint64_t fillers, struct error *error);

/* Removes it, and frees the path, which may be null. */
void scratch_remove(char *scratch);

/* A relative path of this many components: "f", "d/f", "d/d/f". The caller frees it. */
char *scratch_file(uint64_t depth);

/* The whole path of a filler. The caller frees it. */
char *scratch_filler(const char *scratch, uint64_t index);

#endif
