/* Encodings are from the Arm Architecture Reference Manual for A-profile, chapter C4. */
#include "instrument/patch/machine.h"

#define SIZE 4
#define PAGE_BITS 12
#define REGISTER_BITS 0x1f

#define B 0x14000000U
#define ADRP 0x90000000U
#define ADD_IMMEDIATE 0x91000000U
#define NOP 0xd503201fU

enum operand {
    OPERAND_NONE,
    OPERAND_26, /* a distance in instructions, of so many bits */
    OPERAND_19,
    OPERAND_14,
    OPERAND_BYTES,
    OPERAND_PAGES,
    OPERAND_DESTINATION,
    OPERAND_SOURCE,
};

/* The first that matches counts. */
static const struct encoding {
    uint32_t mask;
    uint32_t bits;
    uint8_t flow;
    uint8_t flags;
    uint8_t operand;
} encodings[] = {
    {0xfc000000, B, GOES_TO_TARGET, 0, OPERAND_26},
    {0xfc000000, 0x94000000, GOES_TO_CALLEE, OPERATION_PINNED, OPERAND_26}, /* bl */
    {0xff00000e, 0x5400000e, GOES_TO_TARGET, 0, OPERAND_19},                /* b.al */
    {0xff000000, 0x54000000, GOES_EITHER_WAY, 0, OPERAND_19},               /* b.cond */
    {0xff00001f, 0xb500001f, GOES_ON, 0, OPERAND_NONE},                     /* cbnz xzr: a sled */
    {0x7e000000, 0x34000000, GOES_EITHER_WAY, 0, OPERAND_19},               /* cbz, cbnz */
    {0x7e000000, 0x36000000, GOES_EITHER_WAY, 0, OPERAND_14},               /* tbz, tbnz */
    {0xfefff000, 0xd61f0000, GOES_INDIRECTLY, 0, OPERAND_SOURCE},           /* br, braa */
    {0xfefff000, 0xd63f0000, GOES_TO_CALLEE, OPERATION_PINNED},             /* blr, blraa */
    {0xfffff000, 0xd65f0000, GOES_BACK},                                    /* ret, retaa */
    {0xffe0001f, 0xd4000001, GOES_ON, OPERATION_PINNED},                    /* svc */
    {0xffe0001f, 0xd4200000, GOES_NOWHERE, OPERATION_PINNED},               /* brk */
    {0xffff0000, 0x00000000, GOES_NOWHERE, OPERATION_PINNED},               /* udf */
    {0xffffffff, NOP, GOES_ON, OPERATION_FILLER},
    {0xffffff3f, 0xd503241f, GOES_ON, OPERATION_LANDING},                /* bti */
    {0xffffffbf, 0xd503233f, GOES_ON, OPERATION_LANDING},                /* paciasp, pacibsp */
    {0x9f000000, 0x10000000, GOES_ON, OPERATION_ADDRESS, OPERAND_BYTES}, /* adr */
    {0x9f000000, ADRP, GOES_ON, 0, OPERAND_PAGES},
    {0x3b000000, 0x18000000, GOES_ON, OPERATION_ACCESS | OPERATION_PINNED, OPERAND_19}, /* ldr */
    {0xff000000, 0x8b000000, GOES_ON, OPERATION_SUM, OPERAND_DESTINATION},              /* add */
    {0x0a0003e0, 0x080003e0, GOES_ON},                      /* loads and stores on the stack */
    {0x0a000000, 0x08000000, GOES_ON, OPERATION_MAY_FAULT}, /* and elsewhere */
    {0, 0, GOES_ON},
};

static uint32_t word_at(const uint8_t *code)
{
    struct bytes bytes = bytes_over(code, SIZE);
    return (uint32_t)bytes_fixed(&bytes, SIZE);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
    return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

static int64_t target_of(uint32_t word, enum operand operand, int64_t address)
{
    int64_t split = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);

    switch (operand) {
    case OPERAND_26:
        return address + SIZE * signed_field(word, 0, 26);
    case OPERAND_19:
        return address + SIZE * signed_field(word, 5, 19);
    case OPERAND_14:
        return address + SIZE * signed_field(word, 5, 14);
    case OPERAND_BYTES:
        return address + split;
    case OPERAND_PAGES:
        return ((address >> PAGE_BITS) + split) * (1 << PAGE_BITS);
    default:
        return 0;
    }
}

static bool decode(struct bytes code, uint32_t address, struct operation *operation)
{
    uint32_t word = (uint32_t)bytes_fixed(&code, SIZE);
    const struct encoding *encoding = encodings;

    while ((word & encoding->mask) != encoding->bits)
        encoding++;

    int64_t target = target_of(word, encoding->operand, address);
    *operation = (struct operation){address,        (uint32_t)target, SIZE,
                                    encoding->flow, encoding->flags,  NO_SUBJECT};
    if (target != operation->target)
        operation->flags |= OPERATION_PINNED;
    if (encoding->operand == OPERAND_DESTINATION)
        operation->subject = word & REGISTER_BITS;
    else if (encoding->operand == OPERAND_SOURCE)
        operation->subject = word >> 5 & REGISTER_BITS;
    return !code.failed;
}

static void put(struct assembly *assembly, uint32_t word)
{
    buffer_put_fixed(&assembly->code, word, SIZE);
}

static uint32_t field_of(struct assembly *assembly, int64_t value, unsigned bits)
{
    assembly->is_out_of_reach |= value != signed_field((uint32_t)value, 0, bits);
    return (uint32_t)value & ((1U << bits) - 1);
}

static void put_jump(struct assembly *assembly, uint64_t target)
{
    put(assembly, B | field_of(assembly, (int64_t)(target - assembly_here(assembly)) / SIZE, 26));
}

static void put_page(struct assembly *assembly, uint32_t destination, uint64_t target)
{
    uint32_t pages = field_of(
        assembly, (int64_t)((target >> PAGE_BITS) - (assembly_here(assembly) >> PAGE_BITS)), 21);

    put(assembly, ADRP | (pages & 3) << 29 | pages >> 2 << 5 | destination);
}

static void put_hook(struct assembly *assembly, uint64_t slot, uint32_t word)
{
    put(assembly, 0xa9bf7be0);                        /* stp x0, x30, [sp, #-16]! */
    put(assembly, 0x52800000 | (word & 0xffff) << 5); /* movz w0 */
    put(assembly, 0x72a00000 | word >> 16 << 5);      /* movk w0, lsl 16 */
    put_page(assembly, 30, slot);
    put(assembly, 0xf94003de | (uint32_t)(slot % (1 << PAGE_BITS)) / 8 << 10); /* ldr x30, [x30] */
    put(assembly, 0xd63f03c0);                                                 /* blr x30 */
    put(assembly, 0xa8c17be0); /* ldp x0, x30, [sp], #16 */
}

static void put_moved(struct assembly *assembly, const struct operation *operation,
                      const uint8_t *code, uint64_t target)
{
    uint32_t word = word_at(code);
    uint32_t destination = word & REGISTER_BITS;

    if ((word & 0x1f000000) != 0x10000000) {
        put(assembly, word);
        return;
    }

    put_page(assembly, destination, target);
    if (operation->flags & OPERATION_ADDRESS)
        put(assembly, ADD_IMMEDIATE | (uint32_t)(target % (1 << PAGE_BITS)) << 10 |
                          destination << 5 | destination);
}

static void put_guard(struct assembly *assembly, const struct operation *branch,
                      const uint8_t *code)
{
    uint32_t word = word_at(code);
    bool is_by_flags = word >> 24 == 0x54;
    uint32_t distance = !is_by_flags && word & 1 << 25 ? 0x0007ffe0 : 0x00ffffe0;

    (void)branch;
    put(assembly, (word & ~distance) ^ (is_by_flags ? 1 : 1 << 24));
}

static void end_guard(struct assembly *assembly, size_t guard)
{
    uint32_t word = word_at(assembly->code.items + guard);

    word |= (uint32_t)(assembly->code.count - guard) / SIZE << 5;
    for (size_t i = 0; i < SIZE; i++)
        assembly->code.items[guard + i] = (uint8_t)(word >> 8 * i);
}

const struct patch_machine patch_aarch64 = {
    .jump_size = SIZE,
    .reach = (1 << 27) - SIZE,
    .decode = decode,
    .put_jump = put_jump,
    .put_hook = put_hook,
    .put_moved = put_moved,
    .put_guard = put_guard,
    .end_guard = end_guard,
};
