#include "symbols/load_bias.h"

#include "model/recording.h"
#include "symbols/given_images.h"
#include "symbols/overlap.h"

#include <elf.h>

#define SMALLEST_PAGE 4096

/* A pointer to Thumb code is odd, and so may a symbol be. A list does not tell its machine. */
static uint64_t without_thumb_bit(const struct image *image, uint64_t address)
{
    return !image->elf || image->machine == EM_ARM ? address & ~UINT64_C(1) : address;
}

static void remember_anchor(struct metadata *metadata, const char *symbol, uint64_t address)
{
    const struct message *known = metadata_find(metadata, METADATA_ANCHOR);
    struct message anchor = MESSAGE(METADATA_ANCHOR, "{address:hex} {symbol}", address, symbol);

    if (known && !message_is_same(known, &anchor)) {
        message_free(&anchor);
        anchor = MESSAGE(METADATA_ANCHOR, "several");
    }
    metadata_put(metadata, anchor);
}

/* Returns the symbol; null if there is no one anchor. */
static const char *recall_anchor(const struct catalog *catalog, uint64_t *address)
{
    const struct message *anchor = metadata_find(metadata_of(catalog), METADATA_ANCHOR);
    const struct field *loaded = message_field(anchor, "address");
    const struct field *symbol = message_field(anchor, "symbol");
    if (!loaded || !symbol)
        return NULL;

    *address = loaded->number;
    return symbol->text;
}

/* Of several enclaves' images, the right one was moved by whole pages, or not at all. */
static int fitness_of(uint64_t bias)
{
    return !bias + (bias % SMALLEST_PAGE == 0);
}

/* The image that fits best. `rival` is a different one that fits as well, or null. */
static struct load_bias choose(const struct image_cache *images, const char *symbol,
                               uint64_t address, const struct image **rival)
{
    struct load_bias best = {0};

    *rival = NULL;
    vector_each(image, &images->given) {
        uint64_t linked;
        if (!image_address_of(*image, symbol, &linked))
            continue;

        uint64_t bias = without_thumb_bit(*image, address) - without_thumb_bit(*image, linked);
        if (!best.image || fitness_of(bias) > fitness_of(best.bias)) {
            best = (struct load_bias){*image, bias};
            *rival = NULL;
        } else if (fitness_of(bias) == fitness_of(best.bias) &&
                   images_conflict(best.image, *image, best.bias - bias)) {
            *rival = *image;
        }
    }
    return best;
}

struct load_bias load_bias_as_recorded(const struct image_cache *images, struct catalog *catalog)
{
    uint64_t address = 0;
    const char *symbol = images->given.count ? recall_anchor(catalog, &address) : NULL;

    return symbol ? load_bias_by_anchor(images, catalog, symbol, address) : (struct load_bias){0};
}

bool load_bias_check(const struct image_cache *images, const struct catalog *catalog,
                     struct error *error)
{
    uint64_t address = 0;
    const char *symbol = recall_anchor(catalog, &address);
    const struct image *rival = NULL;
    struct load_bias best =
        symbol ? choose(images, symbol, address, &rival) : (struct load_bias){0};

    return !rival || given_images_refuse_pair(best.image, rival, error);
}

struct load_bias load_bias_by_anchor(const struct image_cache *images, struct catalog *catalog,
                                     const char *symbol, uint64_t address)
{
    const struct image *rival;
    struct load_bias best = choose(images, symbol, address, &rival);

    if (!images->given.count || rival)
        remember_anchor(metadata_of(catalog), symbol, address);
    if (!images->given.count)
        diagnostics_warn(diagnostics_of(catalog), WARNING_NO_SYMBOLS,
                         "functions are shown as addresses; name the program with --elf, or its "
                         "symbols with --symbols");
    else if (rival)
        diagnostics_warn(diagnostics_of(catalog), WARNING_NO_SYMBOLS,
                         "functions are shown as addresses: {path} and {other_path} overlap, and "
                         "either may be what ran; pass only the one that did",
                         best.image->path, rival->path);
    else if (!best.image)
        diagnostics_warn(diagnostics_of(catalog), "doubtful-binary",
                         "{path} has no symbol {symbol}, so it is stripped or another program, and "
                         "names may be wrong",
                         images->given.items[0]->path, symbol);
    return rival ? (struct load_bias){0} : best;
}

static const struct symbol *symbol_at(const struct load_bias *loaded, uint64_t address)
{
    return loaded->image ? symbol_table_find(&loaded->image->symbols, address - loaded->bias)
                         : NULL;
}

uint32_t load_bias_find_function(const struct load_bias *loaded, struct symbolizer *symbolizer,
                                 uint64_t address)
{
    struct image *image = loaded->image;
    if (!symbol_at(loaded, address))
        return symbolizer_function(symbolizer, NO_MODULE, image ? address : address - loaded->bias);

    return symbolizer_function_in(symbolizer, image, address - loaded->bias);
}

uint32_t load_bias_find_entry(const struct load_bias *loaded, struct symbolizer *symbolizer,
                              struct diagnostics *diagnostics, uint64_t address)
{
    const struct image *image = loaded->image;
    const struct symbol *symbol = symbol_at(loaded, address);

    if (symbol && without_thumb_bit(image, symbol->address) !=
                      without_thumb_bit(image, address - loaded->bias))
        diagnostics_warn(diagnostics, "wrong-binary",
                         "{path} is not the build that ran: calls go to the middle of its "
                         "functions, so names are wrong",
                         image->path);
    return load_bias_find_function(loaded, symbolizer, address);
}
