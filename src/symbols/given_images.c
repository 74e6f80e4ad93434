#include "symbols/given_images.h"

#include "symbols/overlap.h"

uint64_t given_images_bias(const struct image_cache *images, const struct image *image)
{
    return map_get(&images->biases, (uintptr_t)image);
}

/* A list's symbol may run on over another list, so the nearer start wins. */
static bool is_better(struct given_address place, struct given_address best)
{
    if (!best.image || !place.image->elf != !best.image->elf)
        return !best.image || place.image->elf;
    return !place.image->elf &&
           place.address - place.symbol->address < best.address - best.symbol->address;
}

struct given_address given_images_locate(const struct image_cache *images, uint64_t address)
{
    struct given_address best = {.address = address};

    vector_each(image, &images->given) {
        struct given_address place = {*image, NULL, address - given_images_bias(images, *image)};
        place.symbol = symbol_table_find(&place.image->symbols, place.address);
        if (place.symbol && is_better(place, best))
            best = place;
    }
    return best;
}

static void find_rivals(struct image_cache *images)
{
    struct image **given = images->given.items;

    map_free(&images->rivals);
    for (size_t i = 0; i < images->given.count; i++) {
        for (size_t j = i + 1; j < images->given.count; j++) {
            uint64_t distance =
                given_images_bias(images, given[i]) - given_images_bias(images, given[j]);
            if (images_conflict(given[i], given[j], distance)) {
                map_put(&images->rivals, (uintptr_t)given[i], (uintptr_t)given[j]);
                map_put(&images->rivals, (uintptr_t)given[j], (uintptr_t)given[i]);
            }
        }
    }
    images->knows_rivals = true;
}

const struct image *given_images_rival(struct image_cache *images, const struct image *image)
{
    if (!images->knows_rivals)
        find_rivals(images);
    return map_get_pointer(&images->rivals, (uintptr_t)image);
}

bool given_images_refuse_pair(const struct image *one, const struct image *other,
                              struct error *error)
{
    error_set(error, ERROR_MISMATCH,
              "%s and %s overlap, with different code at the same addresses, and nothing tells "
              "which of them ran",
              one->path, other->path);
    return error_advise(error, "pass only the one that ran; `sonde diff` takes one for each side, "
                               "with --before-elf and --after-elf");
}

bool given_images_check_apart(struct image_cache *images, struct error *error)
{
    vector_each(image, &images->given) {
        const struct image *rival = given_images_rival(images, *image);
        if (rival)
            return given_images_refuse_pair(*image, rival, error);
    }
    return true;
}
