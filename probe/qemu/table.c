#include "table.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_MAPPING_LINE (PATH_MAX + 128)
#define SMALLEST_ARM_PAGE 1024
#define FIRST_WIDE_THUMB_BYTE 0xe8
#define MOST_REMEMBERED 64

/* Of the host's addresses. */
struct range {
    uintptr_t start;
    uintptr_t end;
};

static struct range remembered[MOST_REMEMBERED];
static size_t remembered_count;

static uint8_t *put_number(uint8_t *next, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *next++ = (uint8_t)(number >> 8 * i);
    return next;
}

static bool is_remembered(uintptr_t host)
{
    for (size_t i = 0; i < MOST_REMEMBERED; i++) {
        if (host >= remembered[i].start && host < remembered[i].end)
            return true;
    }
    return false;
}

/* In user mode, QEMU maps the program's files itself, at a fixed distance from their addresses. */
static uint8_t *put_mapping(uint8_t *next, uintptr_t host, uint64_t address)
{
    static char line[LONGEST_MAPPING_LINE];
    FILE *maps = host && !is_remembered(host) ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps)
        return next;

    while (fgets(line, sizeof(line), maps)) {
        char *rest;
        struct range range = {.start = strtoull(line, &rest, 16)};
        range.end = strtoull(rest + 1, &rest, 16);
        if (host < range.start || host >= range.end)
            continue;

        const char *path = strchrnul(line, '/');
        size_t length = strcspn(path, "\n");
        remembered[remembered_count++ % MOST_REMEMBERED] = range;

        next = put_number(next, QEMU_ENTRY_MAPPING, 1);
        next = put_number(next, address - (host - range.start), 8);
        next = put_number(next, address + (range.end - host), 8);
        next = put_number(next, strtoull(rest + strlen(" r-xp"), NULL, 16), 8);
        next = put_number(next, length, 2);
        next = mempcpy(next, path, length);
        break;
    }
    fclose(maps);
    return next;
}

/*
 * Near the end of a page, QEMU 7.2 looks at the first half of the next Thumb instruction, and
 * counts that as part of this one. `entry` is a size and the bytes; the size is put right.
 */
static void drop_lookahead(const struct block *block, size_t index, uint8_t *entry, bool is_thumb)
{
    uint64_t address = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index));
    if ((address + *entry) % SMALLEST_ARM_PAGE)
        return;

    if (index + 1 < qemu_plugin_tb_n_insns(block))
        is_thumb = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index + 1)) % 4;
    if (*entry == 6 || (*entry == 4 && is_thumb && entry[2] < FIRST_WIDE_THUMB_BYTE))
        *entry -= 2;
}

static void put_instruction(uint8_t *next, const struct instruction *instruction,
                            unsigned interface)
{
    size_t size = qemu_plugin_insn_size(instruction);

    size = size < QEMU_LONGEST_INSTRUCTION ? size : QEMU_LONGEST_INSTRUCTION;
    *next++ = (uint8_t)size;

    uintptr_t bytes = qemu_plugin_insn_data(instruction, next, size);
    if (interface < FIRST_WITH_COPIED_BYTES && size)
        memcpy(next, (const void *)bytes, size);
}

const uint8_t *table_add(struct qemu_region *region, const struct block *block)
{
    size_t count = qemu_plugin_tb_n_insns(block);
    size_t most = 2 * (size_t)LONGEST_MAPPING_LINE + count * (1 + QEMU_LONGEST_INSTRUCTION);
    if (region->table_size + most > QEMU_TABLE_SIZE)
        return NULL;

    const struct instruction *first = qemu_plugin_tb_get_insn(block, 0);
    uint64_t address = qemu_plugin_insn_vaddr(first);
    uint8_t *next = region->table + region->table_size;
    if (!region->is_system)
        next = put_mapping(next, (uintptr_t)qemu_plugin_insn_haddr(first), address);

    next = put_number(next, QEMU_ENTRY_TRANSLATION, 1);
    next = put_number(next, address, 8);
    next = put_number(next, count, 2);

    const uint8_t *code = next;
    bool is_thumb = address % 4;
    for (size_t i = 0; i < count; i++) {
        put_instruction(next, qemu_plugin_tb_get_insn(block, i), region->interface);
        if (region->family == QEMU_ARM)
            drop_lookahead(block, i, next, is_thumb);
        is_thumb = is_thumb || *next == 2;
        next += 1 + *next;
    }

    __atomic_store_n(&region->table_size, (uint64_t)(next - region->table), __ATOMIC_RELEASE);
    return code;
}
