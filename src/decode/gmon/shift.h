/* Some runtimes write addresses from a base of their own, and not as the program was linked. */
#ifndef DECODE_GMON_SHIFT_H
#define DECODE_GMON_SHIFT_H

#include "decode/gmon/parse.h"
#include "symbols/image.h"

/* What to add to the file's addresses to get the image's; 0 if nothing shows that they differ. */
uint64_t shift_find(const struct gmon_file *file, const struct image *image);

void shift_apply(struct gmon_file *file, uint64_t shift);

#endif
