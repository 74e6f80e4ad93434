#include "decode/qemu/images.h"

#include "symbols/given_images.h"

#include <gelf.h>

/* In percent of a block's instructions. A kernel patches some of its own. */
#define LEAST_LIKENESS 50
#define EXACT_LIKENESS 100

static bool find_bias(const struct image *image, uint64_t start, uint64_t end, uint64_t offset,
                      uint64_t *bias)
{
    GElf_Phdr segment;

    for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset < offset + (end - start) &&
            offset < segment.p_offset + segment.p_filesz) {
            *bias = start + (segment.p_offset - offset) - segment.p_vaddr;
            return true;
        }
    }
    return false;
}

void qemu_images_map(struct qemu_images *images, uint64_t start, uint64_t end, uint64_t offset,
                     const char *path)
{
    struct qemu_mapping mapping = {start, end};

    if (*path)
        mapping.image =
            image_cache_find(images->cache, &(struct module){(char *)path}, IGNORED_ERROR);
    if (mapping.image && find_bias(mapping.image, start, end, offset, &mapping.bias))
        vector_push(&images->mappings, mapping);
}

/* Negative if the image has nothing there. One that has only names gets the least that will do. */
static int likeness(const struct image *image, uint64_t linked, struct bytes code)
{
    struct bytes own = image->elf ? image_code_at(image, linked) : bytes_over(NULL, 0);
    int count = 0;
    int alike = 0;

    if (!bytes_left(&own))
        return symbol_table_find(&image->symbols, linked) ? LEAST_LIKENESS : -1;

    for (; bytes_left(&code); count++) {
        size_t size = bytes_fixed(&code, 1);
        const uint8_t *ran = bytes_take(&code, size);
        const uint8_t *built = bytes_take(&own, size);

        alike += ran && built && memcmp(ran, built, size) == 0;
    }
    return EXACT_LIKENESS * alike / MAX(count, 1);
}

struct origin_search {
    uint64_t address;
    struct bytes code;
    struct qemu_origin best;
    int likeness;
};

static void consider(struct origin_search *search, struct image *image, uint64_t bias)
{
    int found = likeness(image, search->address - bias, search->code);

    if (found > search->likeness) {
        search->best = (struct qemu_origin){image, bias};
        search->likeness = found;
    }
}

struct qemu_origin qemu_images_find(const struct qemu_images *images, uint64_t address,
                                    struct bytes code)
{
    struct origin_search search = {address, code, .likeness = -1};

    for (size_t i = images->mappings.count; i-- && search.likeness < EXACT_LIKENESS;) {
        const struct qemu_mapping *mapping = &images->mappings.items[i];
        if (address >= mapping->start && address < mapping->end)
            consider(&search, mapping->image, mapping->bias);
    }
    vector_each(image, &images->cache->given) {
        if (search.likeness < EXACT_LIKENESS)
            consider(&search, *image, given_images_bias(images->cache, *image));
    }
    return search.likeness >= LEAST_LIKENESS ? search.best
                                             : (struct qemu_origin){.different = search.best.image};
}
