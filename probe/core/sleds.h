/*
 * A sled is a call of a hook that `sonde cc` has turned into an instruction with no effect. One
 * store turns it back, so a thread that runs through it meanwhile sees one or the other.
 *
 *     x86-64     call hook    is    test $distance, %eax    with the call's own operand
 *     AArch64    bl hook      is    cbnz xzr, with SONDE_SLED_TAG + kind as its distance
 *
 * Arm makes that promise only for branches and a few others, so its sled is a branch never taken.
 * There is no table of sleds. They are found by a search, which `sonde cc` has tried beforehand.
 */
#ifndef SONDE_CORE_SLEDS_H
#define SONDE_CORE_SLEDS_H

#include "layout.h"

#define SONDE_NOTE_SECTION ".note.sonde"
#define SONDE_NOTE_NAME "sonde"
#define SONDE_NOTE_TYPE 1

#define SONDE_EMPTY_FUNCTION_SIZE 16
#define SONDE_STUB_SIZE 64
#define SONDE_STUBS 1024

#ifndef __ASSEMBLER__

#define SONDE_X86_CALL 0xe8
#define SONDE_X86_SLED 0xa9
#define SONDE_X86_CALL_SIZE 5

#define SONDE_ARM_CALL 0x94000000U
#define SONDE_ARM_OPERAND 0x03ffffffU
#define SONDE_SLED_TAG 0x50deU
#define SONDE_ARM_SLED(kind) (0xb500001fU | (SONDE_SLED_TAG + (kind)) << 5)

/* The contents of a module's ELF note. A place is a distance from its start; 0 is none. */
struct sonde_note {
    int32_t hooks[2];       /* by kind: those that sleds call */
    int32_t empty_function; /* it calls both, and is never switched off */
    int32_t stubs;          /* room for code that counts calls */

    /* `sonde cc` fills these in after the link. */
    int32_t first_sled;
    uint32_t sled_span; /* bytes from there to the end of the last */
    uint32_t sled_count;
};

SONDE_SHARED_FUNCTION uint32_t sonde_code_word(const unsigned char *code)
{
    return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

/* Where an x86 branch of five bytes leads, as a distance from its own start. */
SONDE_SHARED_FUNCTION int64_t sonde_x86_branch_distance(const unsigned char *code)
{
    return SONDE_X86_CALL_SIZE + (int64_t)(int32_t)sonde_code_word(code + 1);
}

/* A hook's distance from the first sled. */
SONDE_SHARED_FUNCTION int64_t sonde_sled_target(const struct sonde_note *note, unsigned kind)
{
    return (int64_t)note->hooks[kind] - note->first_sled;
}

/* These two take the span of sleds, or a copy of it, and return how many they switched on. */
SONDE_SHARED_FUNCTION size_t sonde_switch_on_x86(unsigned char *code, const struct sonde_note *note)
{
    const int64_t enter = sonde_sled_target(note, SONDE_ENTER);
    const int64_t leave = sonde_sled_target(note, SONDE_LEAVE);
    const size_t span = note->sled_span;
    size_t count = 0;

    for (size_t offset = 0; offset + SONDE_X86_CALL_SIZE <= span; offset++) {
        if (code[offset] != SONDE_X86_SLED)
            continue;

        int64_t target = (int64_t)offset + sonde_x86_branch_distance(code + offset);
        if (target == enter || target == leave) {
            *(volatile unsigned char *)(code + offset) = SONDE_X86_CALL;
            count++;
        }
    }
    return count;
}

SONDE_SHARED_FUNCTION size_t sonde_switch_on_arm(void *code, const struct sonde_note *note)
{
    volatile uint32_t *words = code;
    size_t count = 0;

    for (size_t i = 0; i < note->sled_span / sizeof(*words); i++) {
        unsigned kind = words[i] == SONDE_ARM_SLED(SONDE_LEAVE);
        if (words[i] == SONDE_ARM_SLED(kind)) {
            words[i] =
                SONDE_ARM_CALL |
                ((uint32_t)(sonde_sled_target(note, kind) / 4 - (int64_t)i) & SONDE_ARM_OPERAND);
            count++;
        }
    }
    return count;
}

/* The words of SONDE_NOTICE_SLEDS and SONDE_NOTICE_SLEDS_OFF. */
struct sonde_sleds_notice {
    uint64_t code;    /* any of the module's */
    uint64_t address; /* of the note, as loaded */
};

#endif
#endif
