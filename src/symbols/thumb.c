#include "symbols/thumb.h"

#include <gelf.h>

#define RESET_VECTOR 1

/* Armv7-M Architecture Reference Manual, A5.1. */
bool thumb_is_wide(uint64_t halfword)
{
    return halfword >> 11 >= 0x1d;
}

/* A7.7.18. */
static int64_t branch_distance(uint32_t first, uint32_t second)
{
    uint32_t sign = first >> 10 & 1;
    uint32_t bit_23 = !((second >> 13 & 1) ^ sign);
    uint32_t bit_22 = !((second >> 11 & 1) ^ sign);
    uint32_t low = bit_23 << 23 | bit_22 << 22 | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;

    return (int64_t)low - ((int64_t)sign << 24);
}

void thumb_find_calls(struct bytes code, uint64_t address, struct map *targets)
{
    uint32_t first = (uint32_t)bytes_fixed(&code, 2);

    for (; bytes_left(&code) >= 2; address += 2) {
        uint32_t second = (uint32_t)bytes_fixed(&code, 2);
        if ((first & 0xf800) == 0xf000 && (second & 0xd000) == 0xd000)
            map_put(targets, address + 4 + (uint64_t)branch_distance(first, second), true);
        first = second;
    }
}

/* Zero if the image has no such bytes. */
static uint64_t read_number(const struct image *image, uint64_t address, size_t size)
{
    struct bytes bytes = image_code_at(image, address);

    return bytes_fixed(&bytes, size);
}

/* An instruction starts after any halfword that cannot start a wide one; from there they pair up.
 */
bool thumb_is_inside_instruction(const struct image *image, uint64_t start, uint64_t address)
{
    const unsigned longest_search = 256;
    unsigned count = 0;

    for (; image->machine == EM_ARM && address >= start + 2; address -= 2, count++) {
        if (!thumb_is_wide(read_number(image, address - 2, 2)))
            break;
        if (count == longest_search)
            return false;
    }
    return count & 1;
}

/* A7.3.1. Each odd condition is the opposite of the one before it. */
static bool condition_holds(unsigned condition, uint32_t status)
{
    bool negative = status >> 31 & 1;
    bool zero = status >> 30 & 1;
    bool carry = status >> 29 & 1;
    bool overflow = status >> 28 & 1;
    const bool holds[] = {zero,
                          carry,
                          negative,
                          overflow,
                          carry && !zero,
                          negative == overflow,
                          negative == overflow && !zero,
                          true};

    return holds[condition / 2] != condition % 2;
}

/* A7.3.3. */
unsigned thumb_count_skipped(uint32_t status)
{
    unsigned state = (status >> 8 & 0xfc) | (status >> 25 & 3);
    unsigned count = 0;

    for (; (state & 15) && !condition_holds(state >> 4, status); count++)
        state = (state & 0xe0) | (state << 1 & 0x1f);
    return count;
}

static bool is_vector_table(const struct image *image, uint64_t address)
{
    uint64_t stack = read_number(image, address, 4);
    uint64_t reset = read_number(image, address + 4 * RESET_VECTOR, 4);
    const struct symbol *symbol = symbol_table_find(&image->symbols, reset);

    return stack && stack % 4 == 0 && symbol && reset == symbol->address + 1;
}

/* Every toolchain names it differently, but all start a section with it. */
bool thumb_find_handler(const struct image *image, unsigned number, uint64_t *address)
{
    uint64_t table = UINT64_MAX;

    for (Elf_Scn *section = NULL; image->elf && (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            header.sh_addr < table && is_vector_table(image, header.sh_addr))
            table = header.sh_addr;
    }
    if (table == UINT64_MAX)
        return false;

    uint64_t entry = read_number(image, table + 4 * (uint64_t)number, 4);
    *address = entry & ~UINT64_C(1);
    return entry & 1;
}
