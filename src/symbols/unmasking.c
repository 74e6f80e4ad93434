#include "symbols/unmasking.h"

#include "config.h"

#include <elf.h>

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

/*
 * The byte of `sti` is also the second of `mov %edi,%ebx`, so it takes decoding. `popf` acts at
 * once, and `sti` after one more instruction; if that one is a halt, the wait was real.
 */
static void find_x86(bool is_wide, struct bytes code, size_t reach, id_list *offsets)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    bool follows_sti = false;

    ZydisDecoderInit(&decoder, is_wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    for (uint32_t offset = 0; offset < MIN(reach, bytes_left(&code));) {
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.next + offset,
                                                      bytes_left(&code) - offset, &instruction)))
            return;

        ZydisMnemonic name = instruction.mnemonic;
        ZydisInstructionCategory kind = instruction.meta.category;
        bool goes_elsewhere = kind == ZYDIS_CATEGORY_RET || kind == ZYDIS_CATEGORY_UNCOND_BR ||
                              kind == ZYDIS_CATEGORY_CALL;
        bool waits = name == ZYDIS_MNEMONIC_HLT || name == ZYDIS_MNEMONIC_MWAIT;

        offset += instruction.length;
        if ((follows_sti && !goes_elsewhere && !waits) || name == ZYDIS_MNEMONIC_POPF ||
            name == ZYDIS_MNEMONIC_POPFD || name == ZYDIS_MNEMONIC_POPFQ)
            vector_push(offsets, offset);
        follows_sti = name == ZYDIS_MNEMONIC_STI;
    }
}
#else
static void find_x86(bool is_wide, struct bytes code, size_t reach, id_list *offsets)
{
    (void)is_wide;
    (void)code;
    (void)reach;
    (void)offsets;
}
#endif

/* An instruction, as a little-endian number; a wide Thumb one has its first half below. */
struct pattern {
    unsigned machine;
    uint32_t size;
    uint32_t alignment;
    uint32_t mask;
    uint32_t bits;
};

static const struct pattern patterns[] = {
    {EM_AARCH64, 4, 4, 0xfffff2ff, 0xd50342ff}, /* msr daifclr, with I */
    {EM_AARCH64, 4, 4, 0xffffffe0, 0xd51b4220}, /* msr daif, Xn */
    {EM_ARM, 4, 4, 0xfffffebf, 0xf1080080},     /* cpsie i */
    {EM_ARM, 4, 4, 0x0ff1fff0, 0x0121f000},     /* msr cpsr_c, Rn */
    {EM_ARM, 2, 2, 0xfffa, 0xb662},             /* Thumb: cpsie i */
    {EM_ARM, 4, 2, 0xfffefff0, 0x8810f380},     /* Thumb: msr primask or basepri, Rn */
    {EM_ARM, 4, 2, 0xf1fffff0, 0x8100f380},     /* Thumb: msr cpsr_c, Rn */
};

/* On Arm the change need not show at once, so the instruction after counts too. */
static void find_arm(const struct pattern *pattern, struct bytes code, size_t reach,
                     id_list *offsets)
{
    for (uint32_t offset = 0; offset < reach; offset += pattern->alignment) {
        struct bytes rest = code;
        bytes_take(&rest, offset);
        uint64_t instruction = bytes_fixed(&rest, pattern->size);
        if (rest.failed)
            return;
        if ((instruction & pattern->mask) != pattern->bits)
            continue;

        /* A Thumb instruction is wide if its top five bits are 11101 or more. */
        bool is_next_wide = pattern->alignment == 4 || bytes_fixed(&rest, 2) >= 0xe800;
        vector_push(offsets, offset + pattern->size);
        vector_push(offsets, offset + pattern->size + (is_next_wide ? 4 : 2));
    }
}

void unmasking_find(unsigned machine, struct bytes code, size_t reach, id_list *offsets)
{
    if (machine == EM_386 || machine == EM_X86_64)
        find_x86(machine == EM_X86_64, code, reach, offsets);

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (patterns[i].machine == machine)
            find_arm(&patterns[i], code, reach, offsets);
    }
}
