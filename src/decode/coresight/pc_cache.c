#include "decode/coresight/pc_cache.h"

#include "model/event.h"
#include "model/interrupt.h"
#include "model/recording.h"
#include "os/files.h"
#include "symbols/given_images.h"
#include "symbols/overlap.h"
#include "symbols/thumb.h"

/* Beyond this many, which only noise reaches, addresses share one entry. */
#define MOST_ENTRIES (1U << 21)
#define FEWEST_MISFITS 5

/* A build id is the only proof that a file is not the one that ran. */
static bool trusts_given_images(const struct catalog *catalog, const struct image_cache *images)
{
    vector_each(image, &images->given) {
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

static void set_aside_other_builds(const struct catalog *catalog, struct image_cache *images)
{
    for (size_t i = 0; i < images->given.count; i++) {
        const struct image *image = images->given.items[i];
        const struct image *rival = given_images_rival(images, image);

        if (rival && is_ruled_out(catalog, image, rival)) {
            image_cache_set_aside(images, image);
            set_aside_other_builds(catalog, images);
            return;
        }
    }
}

bool pc_cache_choose_images(struct catalog *catalog, struct image_cache *images,
                            struct error *error)
{
    if (catalog)
        set_aside_other_builds(catalog, images);

    vector_each(image, &images->given) {
        if (given_images_bias(images, *image)) {
            error_set(error, ERROR_USAGE, "SWO takes %s as it was linked, and cannot move it",
                      (*image)->path);
            return error_advise(error, "pass its `nm` listing, as --symbols LIST@OFFSET");
        }
    }
    if (catalog && !trusts_given_images(catalog, images))
        return true;

    vector_each(image, &images->given) {
        const struct function *misfit = catalog && !is_vouched_for(catalog, *image)
                                            ? image_find_misfit(*image, catalog, NO_MODULE)
                                            : NULL;
        if (misfit)
            diagnostics_warn(
                diagnostics_of(catalog), "wrong-binary",
                "{path} is not the build that was given when recording, as {function} has moved, "
                "so names may be wrong; leave it out to use the recording's own names",
                (*image)->path, misfit->name);
    }
    return given_images_check_apart(images, error);
}

void pc_cache_start(struct pc_cache *pc_cache, struct catalog *catalog, struct image_cache *images,
                    struct scanner *scanner)
{
    pc_cache->catalog = catalog;
    pc_cache->images = images;
    pc_cache->symbolizer = symbolizer_create(catalog, images);
    pc_cache->uses_images = trusts_given_images(catalog, images);
    symbolizer_adopt(pc_cache->symbolizer);

    for (size_t i = 0; pc_cache->uses_images && i < images->given.count; i++) {
        vector_each(symbol, &images->given.items[i]->symbols)
            scanner_expect_code(scanner, symbol->address, symbol->size);
    }
    for (size_t i = catalog->sites.count; !pc_cache->uses_images && i-- > 0;) {
        map_put(&pc_cache->recorded, catalog->sites.items[i].address, i + 1);
        scanner_expect_code(scanner, catalog->sites.items[i].address, 1);
    }
}

static bool recall(struct pc_cache *pc_cache, uint64_t key)
{
    const struct catalog *catalog = pc_cache->catalog;
    size_t first = map_get(&pc_cache->recorded, key);

    for (size_t i = first; i && i <= catalog->sites.count && i - first <= MOST_INLINED; i++) {
        const struct site *site = &catalog->sites.items[i - 1];
        if (site->address != key)
            break;
        if (i == first || !pc_cache->hides_inlined)
            vector_push(&pc_cache->chains, site->function);
    }
    return first;
}

/* Returns false if the address is in no image's code. */
static bool look_up(struct pc_cache *pc_cache, uint64_t address, struct pc_entry *entry)
{
    /* A list made by an nm that does not know Thumb has every function one byte late. */
    struct given_address found = given_images_locate(pc_cache->images, address | 1);
    if (found.image) {
        uint32_t function = symbolizer_function_in(pc_cache->symbolizer, found.image, address | 1);
        vector_push(&pc_cache->chains, function);
        if (!pc_cache->hides_inlined)
            symbolizer_inlined(pc_cache->symbolizer, function, address, &pc_cache->chains);
        entry->is_misfit = thumb_is_inside_instruction(found.image, found.symbol->address, address);
        return true;
    }

    vector_each(given, &pc_cache->images->given) {
        if (image_has_code_at(*given, address)) {
            vector_push(&pc_cache->chains,
                        symbolizer_function(pc_cache->symbolizer, NO_MODULE, address));
            return true;
        }
    }
    return false;
}

static uint32_t name_handler(struct pc_cache *pc_cache, unsigned number)
{
    for (size_t i = 0; pc_cache->uses_images && i < pc_cache->images->given.count; i++) {
        const struct image *image = pc_cache->images->given.items[i];
        uint64_t address;
        if (thumb_find_handler(image, number, &address) &&
            symbol_table_find(&image->symbols, address))
            return symbolizer_function(pc_cache->symbolizer, NO_MODULE, address);
    }

    AUTO_FREE char *label = text_format("[%s]", interrupt_name(number).text);
    return symbolizer_label(pc_cache->symbolizer, label);
}

/* Adds the key's functions to `chains`. Returns false if it has none. */
static bool resolve(struct pc_cache *pc_cache, uint64_t key, struct pc_entry *entry)
{
    if (recall(pc_cache, key))
        return true;

    if (key == PC_KEY_SLEEP)
        vector_push(&pc_cache->chains, symbolizer_label(pc_cache->symbolizer, SLEEP_LABEL));
    else if (key == PC_KEY_PROHIBITED)
        vector_push(&pc_cache->chains, symbolizer_label(pc_cache->symbolizer, "[prohibited]"));
    else if (key >= PC_KEY_FIRST_HANDLER && key < PC_KEY_SLEEP)
        vector_push(&pc_cache->chains, name_handler(pc_cache, (unsigned)key));
    else if (key != PC_KEY_UNKNOWN && pc_cache->uses_images)
        return look_up(pc_cache, key, entry);
    else if (key != PC_KEY_UNKNOWN && !pc_cache->images->given.count && !pc_cache->recorded.count)
        vector_push(&pc_cache->chains, symbolizer_function(pc_cache->symbolizer, NO_MODULE, key));
    else
        return false;
    return true;
}

struct pc_entry *pc_cache_add(struct pc_cache *pc_cache, uint64_t key)
{
    if (pc_cache->known.count >= MOST_ENTRIES && key < PC_KEY_FIRST_HANDLER)
        return pc_cache_find(pc_cache, PC_KEY_UNKNOWN);

    struct pc_entry entry = {.first = (uint32_t)pc_cache->chains.count, .offset = NO_OFFSET};
    entry.is_outside = !resolve(pc_cache, key, &entry);
    if (entry.is_outside)
        vector_push(&pc_cache->chains, symbolizer_label(pc_cache->symbolizer, "[unknown]"));
    entry.depth = (uint32_t)pc_cache->chains.count - entry.first;

    uint64_t start = pc_cache->catalog->functions.items[*vector_last(&pc_cache->chains)].address;
    if (key < PC_KEY_FIRST_HANDLER)
        entry.offset = (uint32_t)(key - (start & ~UINT64_C(1)));

    if (pc_cache->keeps_sites && pc_cache->uses_images && !entry.is_outside) {
        for (size_t i = entry.first; i < pc_cache->chains.count; i++)
            catalog_add_site(pc_cache->catalog, &(struct site){key, pc_cache->chains.items[i]});
    }
    map_put(&pc_cache->indexes, key, 1 + vector_push(&pc_cache->known, entry));
    return vector_last(&pc_cache->known);
}

void pc_cache_judge(const struct pc_cache *pc_cache, const char *name)
{
    struct diagnostics *diagnostics = diagnostics_of(pc_cache->catalog);
    const char *program = pc_cache->uses_images ? path_base(pc_cache->images->given.items[0]->path)
                                                : "the ELF that was given when recording";
    uint64_t samples = 0;
    uint64_t outside = 0;
    uint64_t misfit_samples = 0;
    size_t misfits = 0;

    vector_each(entry, &pc_cache->known) {
        samples += entry->offset != NO_OFFSET || entry->is_outside ? entry->samples : 0;
        outside += entry->is_outside ? entry->samples : 0;
        misfit_samples += entry->is_misfit ? entry->samples : 0;
        misfits += entry->is_misfit;
    }

    if (outside > samples / 2)
        diagnostics_warn(diagnostics, "wrong-binary",
                         "{path} is not the program in {}: {} of {} samples lie outside its code; "
                         "pass the ELF that was flashed with --elf",
                         program, name, outside, samples);
    else if (misfit_samples >= FEWEST_MISFITS && misfit_samples * 20 > samples)
        diagnostics_warn(diagnostics, "wrong-binary",
                         "{path} is not the program in {}: {} of {} samples lie inside one of its "
                         "instructions; pass the ELF that was flashed with --elf",
                         program, name, misfit_samples, samples);
    else if (misfits >= FEWEST_MISFITS && misfits * 20 > pc_cache->known.count)
        diagnostics_warn(
            diagnostics, "wrong-binary",
            "{path} is not the program in {}: {:plain} of {:plain} sampled addresses lie inside "
            "one of its instructions; pass the ELF that was flashed with --elf",
            program, name, misfits, pc_cache->known.count);
    else if (outside)
        diagnostics_warn(diagnostics, "samples-unnamed",
                         "[unknown] holds {count} sample{} outside the code: in a ROM or a "
                         "bootloader, which another --elf would name, or made up by damage",
                         outside, units_plural(outside));
}

void pc_cache_free(struct pc_cache *pc_cache)
{
    symbolizer_free(pc_cache->symbolizer);
    vector_free(&pc_cache->known);
    vector_free(&pc_cache->chains);
    map_free(&pc_cache->indexes);
    map_free(&pc_cache->recorded);
}
