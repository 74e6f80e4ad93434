/* The places in the code that the user named: where phases start and end, and where to stop. */
#ifndef DECODE_QEMU_LANDMARKS_H
#define DECODE_QEMU_LANDMARKS_H

#include "symbols/image_cache.h"

#define MOST_LANDMARKS 64

/* A bit for each, by its index. */
typedef uint64_t landmark_set;

struct landmark {
    char *name;
    bool is_number;
    struct image *image; /* null until one is met that has the name */
    uint64_t address;    /* as linked, unless it is a number */
};

/* All zero is an empty one. */
struct landmarks {
    VECTOR(struct landmark) list;
    struct map searched; /* images */
};

/*
 * Takes a symbol or an address, and returns its bit; or 0. With `may_come_later`, no given image
 * need have it.
 */
landmark_set landmarks_add(struct landmarks *landmarks, const char *name,
                           const struct image_cache *images, bool may_come_later,
                           struct error *error);

/* Those at an instruction. The image may be null. */
landmark_set landmarks_at(struct landmarks *landmarks, struct image *image, uint64_t linked,
                          uint64_t address);

void landmarks_free(struct landmarks *landmarks);

#endif
