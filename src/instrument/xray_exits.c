#include "instrument/xray_exits.h"

#include "core/layout.h"
#include "os/files.h"
#include "symbols/image.h"
#include "symbols/sections.h"

#include <fcntl.h>
#include <unistd.h>

/* An entry of the table: the sled and its function, each relative to its own field; and a kind. */
#define SLED_TABLE "xray_instr_map"
#define SLED_ENTRY_SIZE 32
#define SLED_RELATIVE_VERSION 2
#define SLED_RETURN 1
#define SLED_TAIL_CALL 2

/* `ret` and ten bytes of no-op; or, before the jump of a tail call, a jump over nine. */
#define SLED_SIZE 11
#define LONGEST_JUMP 6

/* endbr64, or the no-ops of -fpatchable-function-entry, may come before the entry hook. */
#define LONGEST_PROLOGUE 1024

#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define RETURN 0xc3
#define TRAP 0xcc
#define TWO_BYTE_OPCODE 0x0f
#define SHORT_JUMP_IF 0x70
#define JUMP_IF 0x80
#define CONDITION_MASK 0x0f
#define BRANCH_SIZE 5
#define GROUP_5 0xff
#define GROUP_5_JUMP 4
#define NO_BRANCH_TRACKING 0x3e
#define REX 0x40

static const uint8_t return_sled[SLED_SIZE] = {RETURN, 0x2e, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0};
static const uint8_t tail_call_sled[SLED_SIZE] = {SHORT_JUMP, 9, 0x66, 0x0f, 0x1f, 0x84,
                                                  0,          0, 2,    0,    0};

struct sled {
    uint64_t address;
    uint64_t function;
    unsigned kind;
};

typedef VECTOR(struct sled) sled_list;

/* The address of __return__; or 0 if the function has no entry hook, as with SONDE_NO_TRACE. */
static uint64_t find_exit_hook(const struct image *image, const struct sled *sled)
{
    struct bytes code = image_code_at(image, sled->function);
    size_t size = MIN(MIN(bytes_left(&code), sled->address - sled->function), LONGEST_PROLOGUE);

    for (size_t offset = 0; offset + BRANCH_SIZE <= size; offset++) {
        if (code.next[offset] != CALL)
            continue;

        struct bytes operand = bytes_over(code.next + offset + 1, sizeof(int32_t));
        uint64_t callee = sled->function + offset + BRANCH_SIZE +
                          (uint64_t)(int32_t)bytes_fixed(&operand, sizeof(int32_t));
        struct bytes preamble = image_code_at(image, callee - SONDE_HOOK_PREAMBLE_SIZE);
        if (bytes_fixed(&preamble, sizeof(uint64_t)) == SONDE_HOOK_SIGNATURE)
            return callee + bytes_fixed(&preamble, sizeof(uint64_t));
    }
    return 0;
}

/* Appends a call or a jump to code that starts at `start`. */
static void put_branch(byte_buffer *code, uint64_t start, uint8_t opcode, uint64_t target)
{
    uint64_t distance = target - (start + code->count + BRANCH_SIZE);

    vector_push(code, opcode);
    for (size_t byte = 0; byte < sizeof(int32_t); byte++)
        vector_push(code, (uint8_t)(distance >> 8 * byte));
}

/*
 * Before version 19, clang puts the sled before a conditional tail call too. The hook must run only
 * if the jump is taken, and changes the flags, so sled and jump become: skip unless; call; jump.
 */
static bool fill_conditional(byte_buffer *code, uint64_t start, struct bytes jump, uint64_t hook)
{
    uint64_t opcode = bytes_fixed(&jump, 1);
    bool is_long = opcode == TWO_BYTE_OPCODE;
    if (is_long)
        opcode = bytes_fixed(&jump, 1);
    if ((opcode & ~(uint64_t)CONDITION_MASK) != (is_long ? JUMP_IF : SHORT_JUMP_IF))
        return false;

    size_t size = SLED_SIZE + (is_long ? LONGEST_JUMP : 2);
    int64_t distance =
        is_long ? (int32_t)bytes_fixed(&jump, sizeof(int32_t)) : (int8_t)bytes_fixed(&jump, 1);

    vector_push(code, (uint8_t)(SHORT_JUMP_IF | ((opcode & CONDITION_MASK) ^ 1)));
    vector_push(code, (uint8_t)(size - 2));
    put_branch(code, start, CALL, hook);
    put_branch(code, start, JUMP, start + size + (uint64_t)distance);
    while (code->count < size)
        vector_push(code, TRAP);
    return true;
}

/* Anything else might be on its way to a jump that needs the flags. */
static bool is_plain_jump(struct bytes code)
{
    uint64_t opcode = bytes_fixed(&code, 1);

    while (opcode == NO_BRANCH_TRACKING || (opcode & 0xf0) == REX)
        opcode = bytes_fixed(&code, 1);
    return opcode == JUMP || opcode == SHORT_JUMP ||
           (opcode == GROUP_5 && (bytes_fixed(&code, 1) >> 3 & 7) == GROUP_5_JUMP);
}

/* Gives no code for a sled that is not as expected. Its function then ends at the next event. */
static void write_filling(byte_buffer *code, const struct sled *sled, struct bytes old,
                          uint64_t hook)
{
    static const uint8_t no_operation[] = {0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00};
    const uint8_t *start = bytes_take(&old, SLED_SIZE);
    if (!start)
        return;

    if (sled->kind == SLED_RETURN && *start == RETURN) {
        put_branch(code, sled->address, CALL, hook);
        vector_push(code, RETURN);
        while (code->count < SLED_SIZE)
            vector_push(code, TRAP);
    } else if (sled->kind == SLED_TAIL_CALL && *start == SHORT_JUMP &&
               !fill_conditional(code, sled->address, old, hook) && is_plain_jump(old)) {
        put_branch(code, sled->address, CALL, hook);
        buffer_put(code, no_operation, sizeof(no_operation));
    }
}

static bool fill_sled(const struct image *image, const struct sled *sled, int descriptor)
{
    uint64_t hook = find_exit_hook(image, sled);
    uint64_t offset;
    AUTO_FREE byte_buffer code = {0};

    if (hook)
        write_filling(&code, sled, image_bytes_at(image, sled->address, &offset), hook);
    return !code.count ||
           pwrite(descriptor, code.items, code.count, (off_t)offset) == (ssize_t)code.count;
}

static void read_table(const struct image *image, sled_list *sleds)
{
    struct bytes table = image_section(image, SLED_TABLE);
    GElf_Shdr header;
    if (!bytes_left(&table) || !gelf_getshdr(section_find(image->elf, SLED_TABLE), &header))
        return;

    uint64_t address = header.sh_addr;
    for (const uint8_t *next; (next = bytes_take(&table, SLED_ENTRY_SIZE));
         address += SLED_ENTRY_SIZE) {
        struct bytes entry = bytes_over(next, SLED_ENTRY_SIZE);
        struct sled sled = {.address = address + bytes_fixed(&entry, sizeof(uint64_t))};
        sled.function = address + sizeof(uint64_t) + bytes_fixed(&entry, sizeof(uint64_t));
        sled.kind = (unsigned)bytes_fixed(&entry, 1);
        bytes_take(&entry, 1);

        if (bytes_fixed(&entry, 1) >= SLED_RELATIVE_VERSION)
            vector_push(sleds, sled);
    }
}

/* gold's --gc-sections drops the table. Eleven such bytes do not come about by chance. */
static void search_functions(const struct image *image, const uint8_t *pattern, unsigned kind,
                             sled_list *sleds)
{
    vector_each(symbol, &image->symbols) {
        struct bytes code = image_code_at(image, symbol->address);
        size_t size = MIN(bytes_left(&code), symbol->size);

        for (size_t offset = 0; offset + SLED_SIZE <= size; offset += SLED_SIZE) {
            const uint8_t *found = memmem(code.next + offset, size - offset, pattern, SLED_SIZE);
            if (!found)
                break;
            offset = (size_t)(found - code.next);
            vector_push(sleds, (struct sled){symbol->address + offset, symbol->address, kind});
        }
    }
}

static bool fill_all(const struct image *image, const sled_list *sleds, struct error *error)
{
    AUTO_CLOSE int descriptor = open(image->path, O_WRONLY | O_CLOEXEC);
    bool ok = descriptor >= 0;

    for (size_t i = 0; ok && i < sleds->count; i++)
        ok = fill_sled(image, &sleds->items[i], descriptor);
    if (!ok)
        error_set_system(error, "cannot put the exit probes into %s", image->path);
    return ok;
}

bool xray_exits_fill(const char *path, struct error *error)
{
    struct image *image = image_open(path, &(struct symbol_search){0}, error);
    AUTO_FREE sled_list sleds = {0};

    if (image && image->machine == EM_X86_64) {
        read_table(image, &sleds);
        if (!sleds.count) {
            search_functions(image, return_sled, SLED_RETURN, &sleds);
            search_functions(image, tail_call_sled, SLED_TAIL_CALL, &sleds);
        }
    }

    bool ok = !sleds.count || fill_all(image, &sleds, error);
    image_close(image);
    return ok;
}
