#include "decode/coresight/pc_cache.h"

#include "model/event.h"
#include "model/interrupt.h"
#include "os/files.h"
#include "symbols/given_images.h"
#include "symbols/overlap.h"
#include "symbols/thumb.h"

/* Beyond this many, which only noise reaches, addresses share one place. */
#define MOST_PLACES (1U << 21)
#define FEWEST_MISFITS 5

/* A build id is the only proof that a file is not the one that ran. */
static bool trusts_given_images(const struct catalog *catalog, const struct library *library)
{
    vector_each(image, &library->given) {
        if (!(*image)->elf || !catalog->modules.count)
            return true;
        vector_each(module, &catalog->modules) {
            if (!module->build_id.size || build_id_equal(&module->build_id, &(*image)->build_id))
                return true;
        }
    }
    return false;
}

static bool is_vouched_for(const struct catalog *catalog, const struct image *image)
{
    vector_each(module, &catalog->modules) {
        if (module->build_id.size && build_id_equal(&module->build_id, &image->build_id))
            return true;
    }
    return false;
}

static bool is_ruled_out(const struct catalog *catalog, const struct image *image,
                         const struct image *rival)
{
    if (is_vouched_for(catalog, image) || is_vouched_for(catalog, rival))
        return !is_vouched_for(catalog, image);
    return image_find_misfit(image, catalog, NO_MODULE) &&
           !image_find_misfit(rival, catalog, NO_MODULE);
}

static void set_aside_other_builds(const struct catalog *catalog, struct library *library)
{
    for (size_t i = 0; i < library->given.count; i++) {
        const struct image *image = library->given.items[i];
        const struct image *rival = given_rival(library, image);

        if (rival && is_ruled_out(catalog, image, rival)) {
            library_set_aside(library, image);
            set_aside_other_builds(catalog, library);
            return;
        }
    }
}

bool places_choose_images(struct catalog *catalog, struct library *library, struct error *error)
{
    if (catalog)
        set_aside_other_builds(catalog, library);

    vector_each(image, &library->given) {
        if (given_bias(library, *image)) {
            error_set(error, "SWO takes %s as it was linked, and cannot move it", (*image)->path);
            return error_advise(error, "pass its `nm` listing, as --symbols LIST@OFFSET");
        }
    }
    if (catalog && !trusts_given_images(catalog, library))
        return true;

    vector_each(image, &library->given) {
        const struct function *misfit = catalog && !is_vouched_for(catalog, *image)
                                            ? image_find_misfit(*image, catalog, NO_MODULE)
                                            : NULL;
        if (misfit)
            catalog_warn(catalog,
                         "%s is not the build that was given when recording, as %s has moved, so "
                         "names may be wrong; leave it out to have the recording's own",
                         (*image)->path, misfit->name);
    }
    return given_check_apart(library, error);
}

void places_start(struct places *places, struct catalog *catalog, struct library *library,
                  struct scanner *scanner)
{
    places->catalog = catalog;
    places->library = library;
    places->namer = namer_create(catalog, library);
    places->uses_images = trusts_given_images(catalog, library);
    namer_adopt(places->namer);

    for (size_t i = 0; places->uses_images && i < library->given.count; i++) {
        vector_each(symbol, &library->given.items[i]->symbols)
            scanner_expect_code(scanner, symbol->address, symbol->size);
    }
    for (size_t i = catalog->sites.count; !places->uses_images && i-- > 0;) {
        map_put(&places->recorded, catalog->sites.items[i].address, i + 1);
        scanner_expect_code(scanner, catalog->sites.items[i].address, 1);
    }
}

static bool recall(struct places *places, uint64_t key)
{
    const struct catalog *catalog = places->catalog;
    size_t first = map_get(&places->recorded, key);

    for (size_t i = first; i && i <= catalog->sites.count && i - first <= MOST_INLINED; i++) {
        const struct site *site = &catalog->sites.items[i - 1];
        if (site->address != key)
            break;
        if (i == first || !places->hides_inlined)
            vector_push(&places->chains, site->function);
    }
    return first;
}

/* Returns false if the address is in no image's code. */
static bool look_up(struct places *places, uint64_t address, struct place *place)
{
    /* A list made by an nm that does not know Thumb has every function one byte late. */
    struct given_place found = given_locate(places->library, address | 1);
    if (found.image) {
        uint32_t function = namer_function_in(places->namer, found.image, address | 1);
        vector_push(&places->chains, function);
        if (!places->hides_inlined)
            namer_inlined(places->namer, function, address, &places->chains);
        place->is_misfit = thumb_is_inside_instruction(found.image, found.symbol->address, address);
        return true;
    }

    vector_each(given, &places->library->given) {
        if (image_has_code_at(*given, address)) {
            vector_push(&places->chains, namer_function(places->namer, NO_MODULE, address));
            return true;
        }
    }
    return false;
}

static uint32_t name_handler(struct places *places, unsigned number)
{
    for (size_t i = 0; places->uses_images && i < places->library->given.count; i++) {
        const struct image *image = places->library->given.items[i];
        uint64_t address;
        if (thumb_find_handler(image, number, &address) &&
            symbol_table_find(&image->symbols, address))
            return namer_function(places->namer, NO_MODULE, address);
    }

    char *label = text_format("[%s]", interrupt_name(number).text);
    uint32_t function = namer_label(places->namer, label);
    free(label);
    return function;
}

/* Adds the key's functions to `chains`. Returns false if it has none. */
static bool resolve(struct places *places, uint64_t key, struct place *place)
{
    if (recall(places, key))
        return true;

    if (key == PLACE_SLEEP)
        vector_push(&places->chains, namer_label(places->namer, SLEEP_LABEL));
    else if (key == PLACE_PROHIBITED)
        vector_push(&places->chains, namer_label(places->namer, "[prohibited]"));
    else if (key >= PLACE_FIRST_HANDLER && key < PLACE_SLEEP)
        vector_push(&places->chains, name_handler(places, (unsigned)key));
    else if (key != PLACE_UNKNOWN && places->uses_images)
        return look_up(places, key, place);
    else if (key != PLACE_UNKNOWN && !places->library->given.count && !places->recorded.count)
        vector_push(&places->chains, namer_function(places->namer, NO_MODULE, key));
    else
        return false;
    return true;
}

struct place *places_add(struct places *places, uint64_t key)
{
    if (places->known.count >= MOST_PLACES && key < PLACE_FIRST_HANDLER)
        return places_find(places, PLACE_UNKNOWN);

    struct place place = {.first = (uint32_t)places->chains.count, .offset = NO_OFFSET};
    place.is_outside = !resolve(places, key, &place);
    if (place.is_outside)
        vector_push(&places->chains, namer_label(places->namer, "[unknown]"));
    place.depth = (uint32_t)places->chains.count - place.first;

    uint64_t start = places->catalog->functions.items[*vector_last(&places->chains)].address;
    if (key < PLACE_FIRST_HANDLER)
        place.offset = (uint32_t)(key - (start & ~UINT64_C(1)));

    if (places->keeps_sites && places->uses_images && !place.is_outside) {
        for (size_t i = place.first; i < places->chains.count; i++)
            catalog_add_site(places->catalog, &(struct site){key, places->chains.items[i]});
    }
    map_put(&places->indexes, key, 1 + vector_push(&places->known, place));
    return vector_last(&places->known);
}

void places_judge(const struct places *places, const char *name)
{
    struct catalog *catalog = places->catalog;
    const char *program = places->uses_images ? path_base(places->library->given.items[0]->path)
                                              : "the ELF that was given when recording";
    uint64_t samples = 0;
    uint64_t outside = 0;
    uint64_t misfit_samples = 0;
    size_t misfits = 0;

    vector_each(place, &places->known) {
        samples += place->offset != NO_OFFSET || place->is_outside ? place->samples : 0;
        outside += place->is_outside ? place->samples : 0;
        misfit_samples += place->is_misfit ? place->samples : 0;
        misfits += place->is_misfit;
    }

    if (outside > samples / 2)
        catalog_warn(catalog,
                     "%s is not the program in %s: %s of %s samples lie outside its code; pass the "
                     "ELF that was flashed with --elf",
                     program, name, units_count(outside).text, units_count(samples).text);
    else if (misfit_samples >= FEWEST_MISFITS && misfit_samples * 20 > samples)
        catalog_warn(catalog,
                     "%s is not the program in %s: %s of %s samples lie inside one of its "
                     "instructions; pass the ELF that was flashed with --elf",
                     program, name, units_count(misfit_samples).text, units_count(samples).text);
    else if (misfits >= FEWEST_MISFITS && misfits * 20 > places->known.count)
        catalog_warn(catalog,
                     "%s is not the program in %s: %zu of %zu sampled addresses lie inside one of "
                     "its instructions; pass the ELF that was flashed with --elf",
                     program, name, misfits, places->known.count);
    else if (outside)
        catalog_warn(catalog,
                     "[unknown] holds %s sample%s outside the code: in a ROM or a bootloader, "
                     "which another --elf would name, or made up by damage",
                     units_count(outside).text, units_plural(outside));
}

void places_free(struct places *places)
{
    namer_free(places->namer);
    vector_free(&places->known);
    vector_free(&places->chains);
    map_free(&places->indexes);
    map_free(&places->recorded);
}
