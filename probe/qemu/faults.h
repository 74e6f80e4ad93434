/*
 * Which instructions may end their block early. Any doubt counts as yes, which only costs time. An
 * undefined instruction needs no thought, as QEMU makes it the last of its block.
 */
#ifndef SONDE_QEMU_FAULTS_H
#define SONDE_QEMU_FAULTS_H

#include "../core/qemu_region.h"

#include <stdbool.h>
#include <stddef.h>

enum encoding {
    ENCODING_UNKNOWN,
    ENCODING_THUMB,
    ENCODING_ARM,
    ENCODING_AARCH64,
    ENCODING_RISCV,
    ENCODING_X86,
};

/* `code` is a block as the table has it: each instruction's size, and then its bytes. */
enum encoding faults_encoding(enum qemu_family family, const uint8_t *code, size_t count);

bool faults_are_possible(enum encoding encoding, const uint8_t *bytes, size_t size);

#endif
