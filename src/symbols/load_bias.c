#include "symbols/load_bias.h"

#include "symbols/given_images.h"
#include "symbols/overlap.h"

#include <elf.h>

#define SMALLEST_PAGE 4096

/* A pointer to Thumb code is odd, and so may a symbol be. A list does not tell its machine. */
static uint64_t without_thumb_bit(const struct image *image, uint64_t address)
{
    return !image->elf || image->machine == EM_ARM ? address & ~UINT64_C(1) : address;
}

static void remember_anchor(struct catalog *catalog, const char *symbol, uint64_t address)
{
    const char *known = catalog_fact(catalog, "anchor");
    char *value = text_format("0x%jx %s", (uintmax_t)address, symbol);

    catalog_set_fact(catalog, "anchor", "%s",
                     known && strcmp(known, value) != 0 ? "several" : value);
    free(value);
}

/* Returns the symbol; null if there is no one anchor. */
static const char *recall_anchor(const struct catalog *catalog, uint64_t *address)
{
    const char *anchor = catalog_fact(catalog, "anchor");
    char *symbol;
    if (!anchor)
        return NULL;

    *address = strtoull(anchor, &symbol, 16);
    return *symbol == ' ' ? symbol + 1 : NULL;
}

/* Of several enclaves' images, the right one was moved by whole pages, or not at all. */
static int fitness_of(uint64_t bias)
{
    return !bias + (bias % SMALLEST_PAGE == 0);
}

/* The image that fits best. `rival` is a different one that fits as well, or null. */
static struct placement choose(const struct library *library, const char *symbol, uint64_t address,
                               const struct image **rival)
{
    struct placement best = {0};

    *rival = NULL;
    vector_each(image, &library->given) {
        uint64_t linked;
        if (!image_address_of(*image, symbol, &linked))
            continue;

        uint64_t bias = without_thumb_bit(*image, address) - without_thumb_bit(*image, linked);
        if (!best.image || fitness_of(bias) > fitness_of(best.bias)) {
            best = (struct placement){*image, bias};
            *rival = NULL;
        } else if (fitness_of(bias) == fitness_of(best.bias) &&
                   images_conflict(best.image, *image, best.bias - bias)) {
            *rival = *image;
        }
    }
    return best;
}

struct placement placement_as_recorded(const struct library *library, struct catalog *catalog)
{
    uint64_t address = 0;
    const char *symbol = library->given.count ? recall_anchor(catalog, &address) : NULL;

    return symbol ? placement_by_anchor(library, catalog, symbol, address) : (struct placement){0};
}

bool placement_check(const struct library *library, const struct catalog *catalog,
                     struct error *error)
{
    uint64_t address = 0;
    const char *symbol = recall_anchor(catalog, &address);
    const struct image *rival = NULL;
    struct placement best =
        symbol ? choose(library, symbol, address, &rival) : (struct placement){0};

    return !rival || given_refuse_pair(best.image, rival, error);
}

struct placement placement_by_anchor(const struct library *library, struct catalog *catalog,
                                     const char *symbol, uint64_t address)
{
    const struct image *rival;
    struct placement best = choose(library, symbol, address, &rival);

    if (!library->given.count || rival)
        remember_anchor(catalog, symbol, address);
    if (!library->given.count)
        catalog_warn(catalog, PLACEMENT_UNNAMED "; name the program with --elf, or "
                                                "its symbols with --symbols");
    else if (rival)
        catalog_warn(catalog,
                     PLACEMENT_UNNAMED ": %s and %s overlap, and either may be what ran; pass only "
                                       "the one that did",
                     best.image->path, rival->path);
    else if (!best.image)
        catalog_warn(catalog,
                     "%s has no symbol %s, so it is stripped or another program, and names may be "
                     "wrong",
                     library->given.items[0]->path, symbol);
    return rival ? (struct placement){0} : best;
}

static const struct symbol *symbol_at(const struct placement *placement, uint64_t address)
{
    return placement->image
               ? symbol_table_find(&placement->image->symbols, address - placement->bias)
               : NULL;
}

uint32_t placement_function(const struct placement *placement, struct namer *namer,
                            uint64_t address)
{
    struct image *image = placement->image;
    if (!symbol_at(placement, address))
        return namer_function(namer, NO_MODULE, image ? address : address - placement->bias);

    return namer_function_in(namer, image, address - placement->bias);
}

uint32_t placement_entry(const struct placement *placement, struct namer *namer,
                         struct catalog *catalog, uint64_t address)
{
    const struct image *image = placement->image;
    const struct symbol *symbol = symbol_at(placement, address);

    if (symbol && without_thumb_bit(image, symbol->address) !=
                      without_thumb_bit(image, address - placement->bias))
        catalog_warn(catalog,
                     "%s is not the build that ran: calls go to the middle of its functions, so "
                     "names are wrong",
                     image->path);
    return placement_function(placement, namer, address);
}
