/* Finds Go's table of functions in an ELF file, wherever the linker put it. */
#ifndef SYMBOLS_GO_BINARY_H
#define SYMBOLS_GO_BINARY_H

#include "symbols/go_table.h"

/* Empty if the file has none. It lasts as long as the file does. */
struct go_table go_binary_table(Elf *elf);

#endif
