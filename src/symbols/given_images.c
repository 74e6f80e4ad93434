#include "symbols/given_images.h"

#include "symbols/overlap.h"

uint64_t given_bias(const struct library *library, const struct image *image)
{
    return map_get(&library->biases, (uintptr_t)image);
}

/* A list's symbol may run on over another list, so the nearer start wins. */
static bool is_better(struct given_place place, struct given_place best)
{
    if (!best.image || !place.image->elf != !best.image->elf)
        return !best.image || place.image->elf;
    return !place.image->elf &&
           place.address - place.symbol->address < best.address - best.symbol->address;
}

struct given_place given_locate(const struct library *library, uint64_t address)
{
    struct given_place best = {.address = address};

    vector_each(image, &library->given) {
        struct given_place place = {*image, NULL, address - given_bias(library, *image)};
        place.symbol = symbol_table_find(&place.image->symbols, place.address);
        if (place.symbol && is_better(place, best))
            best = place;
    }
    return best;
}

static void find_rivals(struct library *library)
{
    struct image **images = library->given.items;

    map_free(&library->rivals);
    for (size_t i = 0; i < library->given.count; i++) {
        for (size_t j = i + 1; j < library->given.count; j++) {
            uint64_t distance = given_bias(library, images[i]) - given_bias(library, images[j]);
            if (images_conflict(images[i], images[j], distance)) {
                map_put(&library->rivals, (uintptr_t)images[i], (uintptr_t)images[j]);
                map_put(&library->rivals, (uintptr_t)images[j], (uintptr_t)images[i]);
            }
        }
    }
    library->knows_rivals = true;
}

const struct image *given_rival(struct library *library, const struct image *image)
{
    if (!library->knows_rivals)
        find_rivals(library);
    return map_get_pointer(&library->rivals, (uintptr_t)image);
}

bool given_refuse_pair(const struct image *one, const struct image *other, struct error *error)
{
    error_set(error,
              "%s and %s overlap, with different code at the same addresses, and nothing tells "
              "which of them ran",
              one->path, other->path);
    return error_advise(error, "pass only the one that ran; `sonde diff` takes one for each side, "
                               "with --before-elf and --after-elf");
}

bool given_check_apart(struct library *library, struct error *error)
{
    vector_each(image, &library->given) {
        const struct image *rival = given_rival(library, *image);
        if (rival)
            return given_refuse_pair(*image, rival, error);
    }
    return true;
}
