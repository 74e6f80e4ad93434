/* RISC-V instructions as text: RV32 and RV64, with the G, C, Zba and Zbb extensions. */
#ifndef SYMBOLS_RISCV_TEXT_H
#define SYMBOLS_RISCV_TEXT_H

#include "symbols/disassembly.h"

/*
 * A compressed instruction is shown as the one that it stands for. One of another extension is
 * shown as its bytes. Returns false if the code ends within it.
 */
bool riscv_text_decode(struct bytes code, uint64_t address, bool is_wide,
                       struct instruction *instruction);

#endif
