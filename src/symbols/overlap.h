/* Tells two accounts of one build, such as an ELF file and its list, from two builds in one place.
 */
#ifndef SYMBOLS_OVERLAP_H
#define SYMBOLS_OVERLAP_H

#include "symbols/image.h"

/*
 * Whether they have different functions or code at some address, so that only one can have run
 * there. `distance` is what moves an address of the first to the same place in the second.
 */
bool images_conflict(const struct image *first, const struct image *second, uint64_t distance);

/*
 * Whether a list's functions plainly do not start where a binary's do. This needs no symbols of the
 * binary, only its .eh_frame; without that the answer is false.
 */
bool list_starts_elsewhere(const struct image *list, const struct image *binary);

/*
 * A named function of a recording's module, in whose place the image has another; or null. With
 * NO_MODULE, it is a function of any module.
 */
const struct function *image_find_misfit(const struct image *image, const struct catalog *catalog,
                                         uint32_t module);

#endif
