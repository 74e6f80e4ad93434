#include "decode/qemu/landmarks.h"

#include "symbols/names.h"

#include <ctype.h>
#include <elf.h>

/* Returns how many functions match. One that is named exactly so is the only one. */
static size_t search_image(struct landmark *landmark, struct image *image)
{
    uint64_t address = 0;
    size_t matches = image_address_of(image, landmark->name, &address);

    for (size_t i = 0, is_exact = matches; !is_exact && i < image->symbols.count; i++) {
        AUTO_FREE char *plain = name_demangle(image->symbols.items[i].name);
        if (name_matches(landmark->name, plain) && !matches++)
            address = image->symbols.items[i].address;
    }
    if (matches == 1) {
        landmark->image = image;
        landmark->address = image->machine == EM_ARM ? address & ~UINT64_C(1) : address;
    }
    return matches;
}

static bool explain_absence(const char *name, const struct image_cache *images, struct error *error)
{
    struct suggestion suggestion = {.word = name};

    vector_each(image, &images->given) {
        vector_each(symbol, &(*image)->symbols)
            suggestion_consider(&suggestion, symbol->name);
    }
    error_set(error, ERROR_NOT_FOUND, "no image has the symbol '%s'", name);
    if (!images->given.count)
        return error_advise(error, "pass the one that does with --elf, or give an address");
    if (suggestion.best)
        return error_advise(error, "did you mean %s?", suggestion.best);
    return error_advise(error, "if it was inlined, mark it __attribute__((noinline))");
}

static bool search_given(struct landmark *landmark, const struct image_cache *images,
                         bool may_come_later, struct error *error)
{
    size_t matches = 0;

    vector_each(image, &images->given)
        matches += search_image(landmark, *image);
    if (matches > 1) {
        error_set(error, ERROR_USAGE, "%zu functions match '%s'", matches, landmark->name);
        return error_advise(error, "give its whole name, or its address");
    }

    /* A program's own image is met where QEMU maps it, which need not be the given file. */
    if (may_come_later)
        landmark->image = NULL;
    return matches || may_come_later || explain_absence(landmark->name, images, error);
}

landmark_set landmarks_add(struct landmarks *landmarks, const char *name,
                           const struct image_cache *images, bool may_come_later,
                           struct error *error)
{
    if (landmarks->list.count == MOST_LANDMARKS)
        return error_set(error, ERROR_LIMIT, "at most %d places can be named", MOST_LANDMARKS);

    size_t index = vector_push(&landmarks->list,
                               (struct landmark){text_copy(name), isdigit((unsigned char)*name)});
    struct landmark *landmark = vector_last(&landmarks->list);
    bool ok = landmark->is_number ? units_parse_count(name, &landmark->address, error)
                                  : search_given(landmark, images, may_come_later, error);
    return (landmark_set)ok << index;
}

landmark_set landmarks_at(struct landmarks *landmarks, struct image *image, uint64_t linked,
                          uint64_t address)
{
    bool is_new =
        image && landmarks->list.count && !map_get(&landmarks->searched, (uintptr_t)image);
    bool has_thumb = image && image->machine == EM_ARM;
    landmark_set found = 0;

    if (is_new)
        map_put(&landmarks->searched, (uintptr_t)image, true);
    vector_each(landmark, &landmarks->list) {
        if (is_new && !landmark->is_number && !landmark->image)
            search_image(landmark, image);

        bool is_here = landmark->is_number
                           ? landmark->address - (has_thumb ? landmark->address & 1 : 0) == address
                           : image && landmark->image == image && landmark->address == linked;
        found |= (landmark_set)is_here << (landmark - landmarks->list.items);
    }
    return found;
}

void landmarks_free(struct landmarks *landmarks)
{
    vector_each(landmark, &landmarks->list)
        free(landmark->name);
    vector_free(&landmarks->list);
    map_free(&landmarks->searched);
}
