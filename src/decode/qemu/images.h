/* Which binary a block of emulated code belongs to. */
#ifndef DECODE_QEMU_IMAGES_H
#define DECODE_QEMU_IMAGES_H

#include "symbols/image_cache.h"

struct qemu_mapping {
    uint64_t start;
    uint64_t end;
    struct image *image;
    uint64_t bias;
};

/* All zero, but for the cache, is an empty one. */
struct qemu_images {
    struct image_cache *cache;
    VECTOR(struct qemu_mapping) mappings;
};

struct qemu_origin {
    struct image *image;     /* or null */
    uint64_t bias;           /* what was added to its addresses */
    struct image *different; /* with no image: one that has other code there, or null */
};

/* In user mode: QEMU has mapped a file from this offset. The path may be empty. */
void qemu_images_map(struct qemu_images *images, uint64_t start, uint64_t end, uint64_t offset,
                     const char *path);

/*
 * `code` is each instruction's size, and then its bytes. Images may overlap, as the one that has
 * those bytes is chosen.
 */
struct qemu_origin qemu_images_find(const struct qemu_images *images, uint64_t address,
                                    struct bytes code);

#endif
