#include "decode/gmon/credit.h"

#include "base/map.h"
#include "base/units.h"
#include "model/recording.h"
#include "symbols/given_images.h"

#include <elf.h>

#define FULL_BIN UINT16_MAX
#define X86_CALL 0xe8
#define X86_CALL_SIZE 5

/* Bytes of one function. */
struct overlap {
    uint64_t start;
    uint64_t size;
};

struct creditor {
    const struct image_cache *images;
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct credits *credits;
    VECTOR(struct overlap) overlaps;
    uint64_t shared;
};

/* The index of the first symbol that ends after an address. */
static size_t first_reaching(const symbol_table *symbols, uint64_t address)
{
    size_t low = vector_count_leading(each, symbols, each->address <= address);
    const struct symbol *before = low ? &symbols->items[low - 1] : NULL;
    return low - (before && address - before->address < before->size);
}

/* Finds the functions in a range, in the first image that has any. Returns that image, or null. */
static const struct image *find_overlaps(struct creditor *creditor, uint64_t start, uint64_t end)
{
    creditor->overlaps.count = 0;
    vector_each(given, &creditor->images->given) {
        const symbol_table *symbols = &(*given)->symbols;
        uint64_t bias = given_images_bias(creditor->images, *given);

        for (size_t i = first_reaching(symbols, start - bias);
             i < symbols->count && symbols->items[i].address < end - bias; i++) {
            const struct symbol *symbol = &symbols->items[i];
            uint64_t from = MAX(start - bias, symbol->address);
            uint64_t size = MIN(end - bias - from, symbol->size - (from - symbol->address));
            if (size)
                vector_push(&creditor->overlaps, (struct overlap){from + bias, size});
        }
        if (creditor->overlaps.count)
            return *given;
    }
    return NULL;
}

/* Padding runs no code, so only functions share a bin: by their bytes in it, in whole samples. */
static void credit_bin(struct creditor *creditor, const struct gmon_histogram *histogram,
                       size_t bin)
{
    uint64_t start = gmon_bin_start(histogram, bin);
    uint64_t end = MAX(gmon_bin_start(histogram, bin + 1), start + 1);
    uint32_t count = gmon_bin(histogram, bin);
    if (!find_overlaps(creditor, start, end))
        vector_push(&creditor->overlaps, (struct overlap){start, MAX(end - start, 1)});

    double covered = 0;
    vector_each(overlap, &creditor->overlaps)
        covered += (double)overlap->size;

    bool is_shared = creditor->overlaps.count > 1;
    double passed = 0;
    uint32_t given = 0;
    vector_each(overlap, &creditor->overlaps) {
        passed += (double)overlap->size;
        uint32_t part = (uint32_t)(count * passed / covered + 0.5) - given;
        if (!part)
            continue;

        uint32_t offset;
        uint32_t function = symbolizer_locate(creditor->symbolizer, overlap->start, &offset);
        vector_push(&creditor->credits->samples,
                    (struct credit){function, offset, (uint32_t)MIN(overlap->size, UINT32_MAX),
                                    part, histogram->rate, is_shared});
        given += part;
    }

    creditor->shared += is_shared ? count : 0;
    if (count == FULL_BIN)
        diagnostics_add_gaps(diagnostics_of(creditor->catalog),
                             MESSAGE("gmon-bin-full", "a bin is full, so its count may be too low"),
                             "profile for a shorter time, and name several files", 1, 0);
}

static bool calls_directly(const struct image *image, uint64_t return_address, uint64_t callee)
{
    struct bytes code = image_code_at(image, return_address - X86_CALL_SIZE);

    return bytes_fixed(&code, 1) == X86_CALL &&
           return_address + (uint64_t)(int32_t)bytes_fixed(&code, sizeof(int32_t)) == callee;
}

/* The return address was rounded down, perhaps out of its function. The code may tell. */
static uint64_t find_call_site(struct creditor *creditor, const struct gmon_file *file,
                               uint64_t rounded, uint64_t callee)
{
    uint64_t end = rounded + 2 * file->word_size;
    const struct image *image = find_overlaps(creditor, rounded, end);
    if (!image)
        return rounded;

    bool is_x86 = image->machine == EM_X86_64 || image->machine == EM_386;
    for (uint64_t address = rounded; is_x86 && creditor->overlaps.count > 1 && address < end;
         address++) {
        if (calls_directly(image, address - given_images_bias(creditor->images, image), callee))
            return address - 1;
    }
    return creditor->overlaps.items[0].start;
}

static void credit_arcs(struct creditor *creditor, const struct gmon_file *file)
{
    struct credits *credits = creditor->credits;
    AUTO_FREE struct map known = {0};

    vector_each(arc, &file->arcs) {
        if (!arc->count)
            continue;

        uint32_t callee = symbolizer_function(creditor->symbolizer, NO_MODULE, arc->to);
        uint64_t site = find_call_site(creditor, file, arc->from,
                                       creditor->catalog->functions.items[callee].address);
        uint32_t caller = symbolizer_function(creditor->symbolizer, NO_MODULE, site);

        size_t index = map_index(&known, (uint64_t)caller << 32 | callee, &credits->arcs,
                                 (struct edge){caller, callee});
        *vector_reach(&credits->calls, index) += arc->count;
    }
}

static int compare_credits(const void *left, const void *right)
{
    const struct credit *a = left;
    const struct credit *b = right;

    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->offset, b->offset);
}

void credit_file(const struct gmon_file *file, struct catalog *catalog, struct image_cache *images,
                 struct credits *credits)
{
    struct creditor creditor = {images, catalog, symbolizer_create(catalog, images), credits};

    vector_each(histogram, &file->histograms) {
        for (size_t bin = 0; bin < histogram->bin_count; bin++) {
            if (gmon_bin(histogram, bin))
                credit_bin(&creditor, histogram, bin);
        }
    }
    vector_sort(&credits->samples, compare_credits);
    credit_arcs(&creditor, file);

    if (creditor.shared)
        diagnostics_warn(diagnostics_of(catalog), "gmon-shared-bins",
                         "bins that two or more functions share hold {count} sample{}, split here "
                         "by their bytes; any one of them may own the whole bin",
                         creditor.shared, units_plural(creditor.shared));
    vector_free(&creditor.overlaps);
    symbolizer_free(creditor.symbolizer);
}

void credits_free(struct credits *credits)
{
    vector_free(&credits->samples);
    vector_free(&credits->arcs);
    vector_free(&credits->calls);
}
