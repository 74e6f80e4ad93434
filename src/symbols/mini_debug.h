/*
 * MiniDebugInfo: an ELF file, compressed with xz into the section .gnu_debugdata, that holds the
 * symbols which are not among the dynamic ones. Fedora and Android strip their binaries this way.
 */
#ifndef SYMBOLS_MINI_DEBUG_H
#define SYMBOLS_MINI_DEBUG_H

#include "base/bytes.h"

#include <libelf.h>

/* Null if the section is empty or damaged. The caller ends the file, and then frees `contents`. */
Elf *mini_debug_open(struct bytes section, byte_buffer *contents);

#endif
