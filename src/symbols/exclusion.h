/*
 * Code that is to go unrecorded. `sonde cc` leaves the patterns in a section of the binary, so
 * that they get from a compilation to its link, and from there to the recorder.
 */
#ifndef SYMBOLS_EXCLUSION_H
#define SYMBOLS_EXCLUSION_H

#include "symbols/image.h"

#define EXCLUSION_SECTION ".sonde.exclude"

struct exclusions {
    text_list functions;
    text_list files;
};

/* The section's contents, as operands of the assembler's .byte directive. The caller frees it. */
char *exclusions_as_assembly(const struct exclusions *exclusions);

/* The patterns in an image, which may be null. They point into it. */
struct exclusions exclusions_of_image(const struct image *image);

bool exclusions_cover(const struct exclusions *exclusions, const char *name, const char *file);

void exclusions_free(struct exclusions *exclusions);

#endif
