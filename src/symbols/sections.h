/* The sections of an ELF file, by name. The file may be null. */
#ifndef SYMBOLS_SECTIONS_H
#define SYMBOLS_SECTIONS_H

#include "base/bytes.h"
#include "model/catalog.h"

#include <gelf.h>

/* Null if there is none, or the file does not hold its contents. */
Elf_Scn *section_find(Elf *elf, const char *name);

/* Empty in those cases. */
struct bytes section_bytes(Elf *elf, const char *name);

/* Empty if the file has none. */
struct build_id section_build_id(Elf *elf);

#endif
