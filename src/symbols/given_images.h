/*
 * Which of the images that the user named holds an address. This is for profiles that have bare
 * addresses, and no word of what was mapped where.
 */
#ifndef SYMBOLS_GIVEN_IMAGES_H
#define SYMBOLS_GIVEN_IMAGES_H

#include "symbols/image_cache.h"

struct given_address {
    struct image *image;         /* null if no symbol covers the address */
    const struct symbol *symbol; /* of that image */
    uint64_t address;            /* as linked: less the image's bias */
};

/* Of --elf FILE@BIAS; otherwise 0. */
uint64_t given_images_bias(const struct image_cache *images, const struct image *image);

/* An ELF file comes before a list. Whether the image has a rival is for the caller to ask. */
struct given_address given_images_locate(const struct image_cache *images, uint64_t address);

/* Another given image that has other functions at the same addresses; or null. */
const struct image *given_images_rival(struct image_cache *images, const struct image *image);

/* Says that nothing tells which of two images ran, and what to do. Returns false. */
bool given_images_refuse_pair(const struct image *one, const struct image *other,
                              struct error *error);

/* Fails if any image has a rival. */
bool given_images_check_apart(struct image_cache *images, struct error *error);

#endif
