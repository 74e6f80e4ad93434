#include "decode/gmon/binary.h"

#include "base/units.h"
#include "decode/gmon/shift.h"
#include "symbols/given_images.h"
#include "symbols/list.h"

#include <inttypes.h>

/* A function calls mcount first thing, so an arc ends within its prologue. */
#define LONGEST_PROLOGUE 256

/* Further than this past an image's code is another memory, and not the rest of a larger build. */
#define NEIGHBOURHOOD MEBIBYTE

static const char *const code_ends[] = {"etext", "_etext", "__etext", NULL};

/* OpenOCD cuts every address to 32 bits, and tools for MIPS extend their signs. */
static void widen(struct gmon_file *file, const struct image_cache *images)
{
    uint64_t top = 0;

    vector_each(given, &images->given) {
        const symbol_table *symbols = &(*given)->symbols;
        top = symbols->count ? symbols->items[0].address + given_images_bias(images, *given) : 0;
        top &= ~(uint64_t)UINT32_MAX;
        if (!top)
            return;
    }
    shift_apply(file, top);
}

static bool find_any(const struct image *image, const char *const *names, uint64_t *address)
{
    for (; *names; names++) {
        if (image_address_of(image, *names, address))
            return true;
    }
    return false;
}

static bool starts_like(const struct image *image, uint64_t low)
{
    static const char *const starts[] = {"__executable_start", "_start", "__eprol", "_eprol"};
    uint64_t address;

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (image_address_of(image, starts[i], &address) && address - low < 4)
            return true;
    }
    return false;
}

/* A C library profiles from the program's start to `etext`, both rounded outward to 4. */
static bool check_end(const struct gmon_file *file, const struct image *image, uint64_t bias,
                      struct error *error)
{
    const struct gmon_histogram *histogram = file->histograms.items;
    uint64_t end;

    if (file->histograms.count != 1 || (file->layout == GMON_GNU && !histogram->scale) ||
        !starts_like(image, histogram->low - bias) || !find_any(image, code_ends, &end) ||
        histogram->high - bias - end < 4)
        return true;
    return error_set(error, ERROR_MISMATCH,
                     "its code ends at 0x%" PRIx64 ", and the profiled code at 0x%" PRIx64,
                     end + bias, histogram->high);
}

static bool check_target(const struct gmon_file *file, const struct image *image,
                         struct error *error)
{
    const char *identity = image->elf ? elf_getident(image->elf, NULL) : NULL;
    if (!identity)
        return true;

    if ((identity[EI_DATA] == ELFDATA2MSB) != file->is_big_endian)
        return error_set(error, ERROR_MISMATCH, "their byte orders differ");
    if ((identity[EI_CLASS] == ELFCLASS64) != (file->word_size == 8) && file->arcs.count)
        return error_set(error, ERROR_MISMATCH, "the profile is of a %zu-bit program",
                         8 * file->word_size);
    return true;
}

static bool is_code(const struct image_cache *images, uint64_t start, uint64_t end)
{
    vector_each(given, &images->given) {
        const symbol_table *symbols = &(*given)->symbols;
        uint64_t bias = given_images_bias(images, *given);
        struct bytes code = image_code_at(*given, start - bias);

        if (bytes_left(&code) ||
            (symbols->count && end > symbols->items[0].address + bias &&
             start < bias + vector_last(symbols)->address + vector_last(symbols)->size))
            return true;
    }
    return false;
}

static bool follows_code(const struct image_cache *images, uint64_t address)
{
    vector_each(given, &images->given) {
        const symbol_table *symbols = &(*given)->symbols;
        if (symbols->count &&
            address - given_images_bias(images, *given) - vector_last(symbols)->address <
                NEIGHBOURHOOD)
            return true;
    }
    return false;
}

/* Firmware may spend most of its time in a ROM, which says nothing against the image. */
static bool check_samples(const struct gmon_file *file, const struct image_cache *images,
                          struct diagnostics *diagnostics, struct error *error)
{
    uint64_t inside = 0;
    uint64_t beyond = 0;
    uint64_t all = 0;

    vector_each(histogram, &file->histograms) {
        for (size_t i = 0; i < histogram->bin_count; i++) {
            uint32_t count = gmon_bin(histogram, i);
            if (!count)
                continue;

            uint64_t start = gmon_bin_start(histogram, i);
            all += count;
            if (is_code(images, start, gmon_bin_start(histogram, i + 1)))
                inside += count;
            else if (follows_code(images, start))
                beyond += count;
        }
    }
    if (all && (!inside || beyond > 9 * inside))
        return error_set(error, ERROR_MISMATCH, "%s of %s samples lie outside its code",
                         units_count(all - inside).text, units_count(all).text);

    if (all > 2 * inside)
        diagnostics_warn(diagnostics, "samples-unnamed",
                         "{count} of {total} samples lie outside the code: in a ROM, which another "
                         "--elf would name, or else this is not the program that ran",
                         all - inside, all);
    return true;
}

static bool mentions(const struct image *image, const char *name)
{
    struct bytes tables[] = {buffer_bytes(&image->text), {0}};

    if (image->elf) {
        tables[0] = image_section(image, ".dynstr");
        tables[1] = image_section(image, ".strtab");
    }
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        size_t size = bytes_left(&tables[i]);
        if (size && memmem(tables[i].next, size, name, strlen(name)))
            return true;
    }
    return false;
}

static bool mentions_mcount(const struct image *image)
{
    return mentions(image, "mcount") || mentions(image, "__fentry__");
}

/* If so, the C library's names were not stripped or filtered out, and mcount would be there. */
static bool has_c_runtime(const struct image *image)
{
    static const char *const names[] = {"__libc_start_main", "__cxa_finalize", "CRTStartup",
                                        "__libc_init", "__mingw_"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (mentions(image, names[i]))
            return true;
    }
    return false;
}

/* Whether a list starts where a histogram does, or has its `etext` where that ends. */
static bool marks_range(const struct gmon_file *file, const struct image *list)
{
    uint64_t end;
    bool has_end = find_any(list, code_ends, &end);

    vector_each(histogram, &file->histograms) {
        if (list->symbols.items[0].address - histogram->low < 4 ||
            (has_end && histogram->high - end < 4))
            return true;
    }
    return false;
}

/*
 * Arcs that were converted from another kind of profile need no mcount, and lead to the very start.
 * Filtering a list for functions drops glibc's, which is undefined there; MinGW's is linked in.
 */
static bool check_mcount(const struct gmon_file *file, const struct image_cache *images,
                         struct diagnostics *diagnostics, struct error *error)
{
    bool is_certain = true;
    size_t exact = 0;

    vector_each(given, &images->given) {
        uint64_t bias = given_images_bias(images, *given);
        if (mentions_mcount(*given) ||
            (!has_c_runtime(*given) && ((*given)->elf || marks_range(file, *given))))
            return true;

        is_certain = is_certain && (has_c_runtime(*given) || file->layout != GMON_GNU);
        vector_each(arc, &file->arcs) {
            const struct symbol *symbol = symbol_table_find(&(*given)->symbols, arc->to - bias);
            exact += symbol && symbol->address == arc->to - bias;
        }
    }
    if (exact * 2 >= file->arcs.count)
        return true;
    if (is_certain)
        return error_set(error, ERROR_MISMATCH,
                         "it never calls mcount, so it cannot have made the call arcs");

    diagnostics_warn(diagnostics, "gmon-no-mcount",
                     "{path} has no mcount, so nothing shows that it is the program that ran",
                     (*vector_last(&images->given))->path);
    return true;
}

/*
 * Only an ELF file's sizes tell the middle of a function from a later one that has no symbol, so a
 * list that has mcount is believed. One that has not must fit: a function calls it once, and early.
 */
static bool leads_to_start(const struct image_cache *images, uint64_t address, bool has_mcount,
                           struct map *entries)
{
    struct given_address place = given_images_locate(images, address);
    if (!place.image)
        return is_code(images, address, address + 1);

    bool is_early = place.address - place.symbol->address < LONGEST_PROLOGUE;
    if (place.image->elf)
        return is_early || place.symbol->is_inferred;
    if (has_mcount)
        return true;

    if (!map_get(entries, (uintptr_t)place.symbol))
        map_put(entries, (uintptr_t)place.symbol, 1 + address);
    return is_early && map_get(entries, (uintptr_t)place.symbol) == 1 + address;
}

static bool check_arcs(const struct gmon_file *file, const struct image_cache *images,
                       struct error *error)
{
    AUTO_FREE struct map entries = {0}; /* from a symbol to 1 + where the first arc entered it */
    bool has_mcount = false;
    size_t astray = 0;

    vector_each(given, &images->given)
        has_mcount = has_mcount || mentions_mcount(*given);
    vector_each(arc, &file->arcs)
        astray += !leads_to_start(images, arc->to, has_mcount, &entries);
    if (astray * 2 <= file->arcs.count)
        return true;
    return error_set(error, ERROR_MISMATCH, "%s of %s call arcs lead to no function's start",
                     units_count(astray).text, units_count(file->arcs.count).text);
}

/* With a bias, the user has said where the code was. */
static void move_to_code(struct gmon_file *file, const struct image_cache *images,
                         struct diagnostics *diagnostics)
{
    const struct image *image = images->given.items[0];
    uint64_t shift = given_images_bias(images, image) ? 0 : shift_find(file, image);
    bool is_lower = (int64_t)shift > 0;
    if (!shift)
        return;

    shift_apply(file, shift);
    diagnostics_warn(diagnostics, "gmon-moved",
                     "the file's addresses are {:hex} {} than those of {path}, by the range that "
                     "it covers, and were moved to fit",
                     is_lower ? shift : -shift, is_lower ? "lower" : "higher", image->path);
}

bool binary_match(struct gmon_file *file, const char *path, struct image_cache *images,
                  struct diagnostics *diagnostics, struct error *error)
{
    if (!images->given.count)
        return true;
    if (!given_images_check_apart(images, error))
        return false;
    if (file->word_size == 4)
        widen(file, images);
    move_to_code(file, images, diagnostics);

    /* With a kernel and a program, say, one of them has to fit. */
    bool fits = false;
    bool ends_fit = false;
    vector_each(given, &images->given) {
        bool is_like = !ends_fit && check_target(file, *given, error);
        fits = fits || is_like;
        ends_fit = ends_fit ||
                   (is_like && check_end(file, *given, given_images_bias(images, *given), error));
    }

    /* Without arcs it need not come from -pg, and whoever wrote it may have chosen the range. */
    const char *name = (*vector_last(&images->given))->path;
    if (fits && !ends_fit && !file->arcs.count)
        diagnostics_warn(diagnostics, "doubtful-binary",
                         "{path} may not be the program in {}: {reason}", name, path, error->cause);
    fits = ends_fit || (fits && !file->arcs.count);

    vector_each(histogram, &file->histograms) {
        struct image *list = *vector_last(&images->given);
        if (!list->elf && vector_last(&list->symbols)->address >= histogram->low)
            symbol_list_extend(list, histogram->high);
    }
    if (fits && check_samples(file, images, diagnostics, error) &&
        check_mcount(file, images, diagnostics, error) && check_arcs(file, images, error))
        return true;

    error_prefix(error, "%s is not the program in %s", name, path);
    return error_advise(error,
                        "pass the build that wrote it, with --elf or as a list with --symbols");
}
