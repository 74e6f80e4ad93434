#include "decode/gmon/shift.h"

#include "symbols/sections.h"

#include <gelf.h>

/* A runtime rounds its range outward to this. */
#define ROUNDING 4

/* OP-TEE counts from .text plus a header, which since its version 4.0 no longer comes first. */
#define OPTEE_HEADER_SIZE 32

typedef VECTOR(uint64_t) address_list;

/* Where a runtime may have taken the code to start and to end. */
struct bounds {
    address_list starts;
    address_list ends;
};

static void add_named(const struct image *image, const char *const *names, address_list *list)
{
    uint64_t address;

    for (; *names; names++) {
        if (image_address_of(image, *names, &address))
            vector_push(list, address);
    }
}

static struct bounds find_bounds(const struct image *image)
{
    static const char *const starts[] = {
        "__executable_start", "__text_start", "_stext", "_start", "__eprol", "_eprol", NULL};
    static const char *const ends[] = {"etext", "_etext", "__etext", "__text_end", NULL};
    const struct symbol *last = vector_last(&image->symbols);
    struct bounds bounds = {0};

    add_named(image, starts, &bounds.starts);
    add_named(image, ends, &bounds.ends);
    vector_push(&bounds.starts, image->symbols.items[0].address);
    vector_push(&bounds.ends, last->address + last->size);

    GElf_Shdr text;
    Elf_Scn *section = image->elf ? section_find(image->elf, ".text") : NULL;
    if (section && gelf_getshdr(section, &text)) {
        vector_push(&bounds.starts, text.sh_addr);
        vector_push(&bounds.ends, text.sh_addr + text.sh_size);
    }

    vector_each(start, &bounds.starts)
        *start &= ~(uint64_t)(ROUNDING - 1);
    vector_each(end, &bounds.ends)
        *end = (*end + ROUNDING - 1) & ~(uint64_t)(ROUNDING - 1);
    return bounds;
}

/* The range has to be exactly as long as the code. A fit as it stands outweighs any other. */
static uint64_t shift_by_length(const struct gmon_file *file, const struct bounds *bounds)
{
    const struct gmon_histogram *histogram = file->histograms.items;
    uint64_t shift = 0;

    vector_each(start, &bounds->starts) {
        vector_each(end, &bounds->ends) {
            /* A debugger's range is whatever its samples span, so any length may be chance. */
            bool is_within = histogram->low >= *start && histogram->high <= *end;
            bool is_as_long = *end - *start == histogram->high - histogram->low;
            if (histogram->low == *start || (is_within && !file->arcs.count))
                return 0;
            if (is_as_long && !shift)
                shift = *start - histogram->low;
        }
    }
    return shift;
}

uint64_t shift_find(const struct gmon_file *file, const struct image *image)
{
    if (file->histograms.count != 1 || !image->symbols.count)
        return 0;

    struct bounds bounds = find_bounds(image);
    uint64_t shift = shift_by_length(file, &bounds);
    vector_free(&bounds.starts);
    vector_free(&bounds.ends);

    /* A list with no sizes does not tell where its code ends. */
    bool is_optee = file->arcs.count && file->histograms.items[0].low == OPTEE_HEADER_SIZE &&
                    !image->elf && !image->symbols.items[0].address;
    return !shift && is_optee ? -(uint64_t)OPTEE_HEADER_SIZE : shift;
}

void shift_apply(struct gmon_file *file, uint64_t shift)
{
    vector_each(histogram, &file->histograms) {
        histogram->low += shift;
        histogram->high += shift;
    }
    vector_each(arc, &file->arcs) {
        arc->from += shift;
        arc->to += shift;
    }
}
