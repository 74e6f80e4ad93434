/* Follows the stack of a stopped target's selected processor, and counts where stacks end. */
#ifndef CAPTURE_GDB_STACK_WALKER_H
#define CAPTURE_GDB_STACK_WALKER_H

#include "capture/gdb/target.h"
#include "model/recording.h"
#include "symbols/image_cache.h"
#include "symbols/prologue/prologue.h"

#define STACK_WALKER_DEEPEST 128
#define STACK_WALKER_BLOCK_SIZE 256

/* A register that unwinding reads, with its DWARF number. */
struct needed_register {
    const struct target_register *which;
    unsigned number;
};

/* Set the first four members, and leave the rest zero. */
struct stack_walker {
    struct target *target;
    const struct image_cache *images;
    const struct image *image; /* the first ELF file, which tells the machine; or null */
    bool uses_tables;

    const struct unwind_machine *machine; /* null until it is prepared */
    VECTOR(struct needed_register) needed;
    const struct target_register *process_stack; /* a Cortex-M's, if the stub shows it */
    struct unwinder unwinder;
    struct prologue_reader prologues;
    struct map code_blocks; /* of the target's memory, where no ELF file has the code */

    /* Of the stack that is being followed. */
    uint64_t stack_pointer;
    bool has_block;
    uint64_t block_address;
    char block[2 * STACK_WALKER_BLOCK_SIZE];
    bool may_read_any_code;
    bool is_in_chain; /* a frame pointer has been followed */
    struct error *error;

    /* Stacks. */
    uint64_t whole;
    uint64_t early;
    uint64_t too_deep;
    uint64_t without_callers;
    uint64_t without_process_stack;
    struct map early_by_function; /* the start of the last one that was found, as it runs */
};

/* Once the target is greeted: finds the machine and its registers. */
bool stack_walker_prepare(struct stack_walker *walker, struct error *error);

/*
 * Given the program counter in `addresses[0]`, adds the callers, each within its call. Returns how
 * many addresses there are. The error's code must be ERROR_NONE, and stays so unless the stub
 * fails.
 */
size_t stack_walker_walk(struct stack_walker *walker, uint64_t addresses[STACK_WALKER_DEEPEST],
                         struct error *error);

/* Puts the counts in the metadata, and warns if many stacks end early. */
void stack_walker_judge(const struct stack_walker *walker, struct catalog *catalog);

void stack_walker_free(struct stack_walker *walker);

#endif
