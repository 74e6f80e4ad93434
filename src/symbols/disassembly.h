/* Machine code as text: x86 by Zydis; Arm, Thumb and AArch64 by Capstone; and RISC-V. */
#ifndef SYMBOLS_DISASSEMBLY_H
#define SYMBOLS_DISASSEMBLY_H

#include "symbols/image.h"

struct instruction {
    size_t size;
    char text[128];
    uint64_t target; /* of a direct jump or call; else 0 */
};

struct disassembler;

/*
 * `machine` is as in an ELF header. Returns null if it is another one, or this build lacks the
 * library; the error then names the package. `is_narrow` is for Thumb, and for RV32.
 */
struct disassembler *disassembler_create(unsigned machine, bool is_narrow, struct error *error);

/* The same for the code at an address of an ELF image. */
struct disassembler *disassembler_create_at(const struct image *image, uint64_t address,
                                            struct error *error);

/* `code` is not empty. What is no instruction comes back as data, of the smallest size. */
struct instruction disassembler_decode(struct disassembler *disassembler, struct bytes code,
                                       uint64_t address);

void disassembler_free(struct disassembler *disassembler);

/* An x86-64 branch that Zydis 4.0 does not know: FRED's ERETS and ERETU, or APX's JMPABS. */
struct recent_branch {
    const char *name;
    size_t size;
    bool is_return;
};

/* Null if the code starts with none. */
const struct recent_branch *recent_branch_at(struct bytes code);

#endif
