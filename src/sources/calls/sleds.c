#include "sources/calls/sleds.h"

#include "core/layout.h"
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

/* endbr64 and the like may come before the entry hook. */
#define LONGEST_PROLOGUE 24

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

struct sled {
    uint64_t address;
    uint64_t function;
    unsigned kind;
};

static struct bytes code_at(const struct image *image, uint64_t address)
{
    uint64_t unused;
    return image_bytes_at(image, address, &unused);
}

/* The address of __return__; or 0 if the function has no entry hook, as with SONDE_NO_TRACE. */
static uint64_t find_exit_hook(const struct image *image, const struct sled *sled)
{
    for (uint64_t call = sled->function;
         call < sled->function + LONGEST_PROLOGUE && call + BRANCH_SIZE <= sled->address; call++) {
        struct bytes code = code_at(image, call);
        if (bytes_fixed(&code, 1) != CALL)
            continue;

        uint64_t callee =
            call + BRANCH_SIZE + (uint64_t)(int32_t)bytes_fixed(&code, sizeof(int32_t));
        struct bytes preamble = code_at(image, callee - SONDE_HOOK_PREAMBLE_SIZE);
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
               !fill_conditional(code, sled->address, old, hook)) {
        put_branch(code, sled->address, CALL, hook);
        buffer_put(code, no_operation, sizeof(no_operation));
    }
}

static bool fill_sled(const struct image *image, const struct sled *sled, int descriptor)
{
    uint64_t hook = find_exit_hook(image, sled);
    uint64_t offset;
    byte_buffer code = {0};

    if (hook)
        write_filling(&code, sled, image_bytes_at(image, sled->address, &offset), hook);
    bool ok = !code.count ||
              pwrite(descriptor, code.items, code.count, (off_t)offset) == (ssize_t)code.count;
    vector_free(&code);
    return ok;
}

static bool fill_table(const struct image *image, uint64_t address, int descriptor)
{
    struct bytes table = image_section(image, SLED_TABLE);

    for (const uint8_t *next; (next = bytes_take(&table, SLED_ENTRY_SIZE));
         address += SLED_ENTRY_SIZE) {
        struct bytes entry = bytes_over(next, SLED_ENTRY_SIZE);
        struct sled sled = {.address = address + bytes_fixed(&entry, sizeof(uint64_t))};
        sled.function = address + sizeof(uint64_t) + bytes_fixed(&entry, sizeof(uint64_t));
        sled.kind = (unsigned)bytes_fixed(&entry, 1);
        bytes_take(&entry, 1);

        if (bytes_fixed(&entry, 1) >= SLED_RELATIVE_VERSION && !fill_sled(image, &sled, descriptor))
            return false;
    }
    return true;
}

bool sleds_fill(const char *path, struct error *error)
{
    struct image *image = image_open(path, &(struct symbol_search){0}, error);
    Elf_Scn *section = image ? section_find(image->elf, SLED_TABLE) : NULL;
    GElf_Shdr header;
    bool ok = true;

    if (section && image->machine == EM_X86_64 && gelf_getshdr(section, &header)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        ok = (descriptor >= 0 && fill_table(image, header.sh_addr, descriptor)) ||
             error_set_system(error, "cannot put the exit probes into %s", path);
        if (descriptor >= 0)
            close(descriptor);
    }
    image_close(image);
    return ok;
}
