/*
 * Finds a function's caller from its registers and a copy of its stack: by the call frame
 * information in .eh_frame or .debug_frame, and by the frame pointer where there is none.
 */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "base/map.h"
#include "symbols/image.h"

#define UNWIND_REGISTERS 32

/* Registers go by their DWARF numbers. */
struct unwind_machine {
    size_t word_size;
    unsigned stack_pointer;
    unsigned frame_pointer;
    unsigned link_register; /* or 0, if a call pushes its return address */
    int record_offset;      /* in words from the frame pointer, of the last one and the return */
    uint64_t address_mask;  /* leaves out a return address's Thumb bit */
};

extern const struct unwind_machine unwind_x86_64;
extern const struct unwind_machine unwind_i386;
extern const struct unwind_machine unwind_aarch64;
extern const struct unwind_machine unwind_arm;
extern const struct unwind_machine unwind_thumb;
extern const struct unwind_machine unwind_riscv64;
extern const struct unwind_machine unwind_riscv32;

struct unwind_frame {
    const struct unwind_machine *machine;
    uint64_t registers[UNWIND_REGISTERS];
    uint64_t pc;
    uint64_t link;  /* the return address that `pc` was made from, with all its bits */
    bool is_return; /* `pc` follows a call, so the byte before it is the caller's */

    struct bytes stack;
    uint64_t stack_address;

    /* If set, it reads a word of the stack, and there is no copy. */
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

enum unwind_result {
    UNWIND_CALLER,       /* the frame is now the caller's */
    UNWIND_OUTERMOST,    /* there is no caller */
    UNWIND_OUT_OF_STACK, /* the caller lies beyond the copy */
    UNWIND_LOST,
};

/* Remembers each address's rules. All zero is a fresh one; the images must outlive it. */
struct unwinder {
    bool uses_only_frame_pointers;
    struct map by_image; /* to a struct frame_tables */
};

/* `address` is the frame's pc as linked, less 1 if it is a return. The image may be null. */
enum unwind_result unwind_step(struct unwinder *unwinder, const struct image *image,
                               uint64_t address, struct unwind_frame *frame);

/* The last part of a step: takes the frame to a return address, as it was saved. */
void unwind_return_to(struct unwind_frame *frame, uint64_t address);

enum unwind_link {
    UNWIND_LINK_UNKNOWN, /* there are no tables */
    UNWIND_LINK_IN_REGISTER,
    UNWIND_LINK_ELSEWHERE, /* so the link register may hold anything */
};

/* Where the tables say that the return address is, at that address of the image. */
enum unwind_link unwind_find_link(struct unwinder *unwinder, const struct image *image,
                                  uint64_t address, const struct unwind_machine *machine);

/* Whether a frame pointer leads to the caller there: the tables say so, or there are none. */
bool unwind_keeps_frame_pointer(struct unwinder *unwinder, const struct image *image,
                                uint64_t address, const struct unwind_machine *machine);

/* An AArch64 return address without its authentication code. The pc tells what belongs there. */
uint64_t unwind_strip_signature(uint64_t address, uint64_t pc);

/* Before an image is closed. */
void unwinder_forget(struct unwinder *unwinder, const struct image *image);

void unwinder_free(struct unwinder *unwinder);

#endif
