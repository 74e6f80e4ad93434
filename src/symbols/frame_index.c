#include "symbols/frame_index.h"

#include "symbols/sections.h"

#include <dwarf.h>

/* The only form that linkers write: version 1, and how its pointer, count and table are encoded. */
static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};

#define FIELD_SIZE sizeof(int32_t)
#define ENTRY_SIZE (2 * FIELD_SIZE)

static uint64_t take_distance(struct bytes *bytes)
{
    return (uint64_t)(int32_t)bytes_fixed(bytes, FIELD_SIZE);
}

/* An entry is the distances from the index to a function, and to its description. */
static struct bytes entry_at(struct bytes table, uint64_t number)
{
    bytes_take(&table, number * ENTRY_SIZE);
    return table;
}

/* A description has its length, its common part, and then the function's start and size. */
static uint64_t size_in_description(const struct image *image, uint64_t place, uint64_t start)
{
    struct bytes description = image_code_at(image, place + 2 * FIELD_SIZE);
    bool is_usual = place + 2 * FIELD_SIZE + take_distance(&description) == start;

    return is_usual ? bytes_fixed(&description, FIELD_SIZE) : 0;
}

/* A range that is not code comes from a description in some rarer encoding. */
static void list_descriptions(struct image *image)
{
    Elf_Scn *section = section_find(image->elf, ".eh_frame");
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;

    struct bytes all = image_section(image, ".eh_frame");
    uint64_t end = header.sh_addr + bytes_left(&all);
    while (!all.failed) {
        uint64_t place = end - bytes_left(&all);
        uint64_t length = bytes_fixed(&all, FIELD_SIZE);
        const uint8_t *contents = bytes_take(&all, length);
        struct bytes entry = bytes_over(contents, contents ? length : 0);

        bool is_description = bytes_fixed(&entry, FIELD_SIZE);
        uint64_t start = place + 2 * FIELD_SIZE + take_distance(&entry);
        uint64_t size = bytes_fixed(&entry, FIELD_SIZE);
        if (is_description && size && image_has_code_at(image, start) &&
            image_has_code_at(image, start + size - 1))
            vector_push(&image->frames, (struct symbol){start, size, "", RANK_LOCAL});
    }
    symbol_table_finish(&image->frames);
}

/* GCC links static programs with no index. */
static uint64_t start_without_index(struct image *image, uint64_t address)
{
    if (!image->has_tried_frames)
        list_descriptions(image);
    image->has_tried_frames = true;

    const struct symbol *range = symbol_table_find(&image->frames, address);
    return range ? range->address : address;
}

uint64_t frame_index_function_start(struct image *image, uint64_t address)
{
    Elf_Scn *section = image->elf ? section_find(image->elf, ".eh_frame_hdr") : NULL;
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return start_without_index(image, address);

    struct bytes table = image_code_at(image, header.sh_addr);
    const uint8_t *form = bytes_take(&table, sizeof(usual_header) + FIELD_SIZE);
    uint64_t high = bytes_fixed(&table, FIELD_SIZE);
    if (!form || memcmp(form, usual_header, sizeof(usual_header)) != 0 || !high)
        return address;

    uint64_t low = 0;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        struct bytes entry = entry_at(table, middle);
        *(header.sh_addr + take_distance(&entry) <= address ? &low : &high) = middle;
    }

    struct bytes entry = entry_at(table, low);
    uint64_t start = header.sh_addr + take_distance(&entry);
    uint64_t size = size_in_description(image, header.sh_addr + take_distance(&entry), start);
    return address - start < size ? start : address;
}
