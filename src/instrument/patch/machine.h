/* What patching needs of an instruction set: how code flows, and how to move it elsewhere. */
#ifndef INSTRUMENT_PATCH_MACHINE_H
#define INSTRUMENT_PATCH_MACHINE_H

#include "base/bytes.h"

enum operation_flow {
    GOES_ON,
    GOES_TO_CALLEE,
    GOES_EITHER_WAY, /* a conditional branch */

    /* The next instruction does not follow these. */
    GOES_TO_TARGET,
    GOES_INDIRECTLY,
    GOES_BACK,
    GOES_NOWHERE,
};

enum operation_flag {
    OPERATION_PINNED = 1 << 0,   /* it has to run where it is, as a call has */
    OPERATION_FILLER = 1 << 1,   /* it is padding, if nothing leads to it */
    OPERATION_LANDING = 1 << 2,  /* an indirect call has to find it at the function's address */
    OPERATION_ADDRESS = 1 << 3,  /* it computes the address `target` */
    OPERATION_CONSTANT = 1 << 4, /* it has `target` as a number, which may be an address */
    OPERATION_ACCESS = 1 << 5,   /* it reads or writes at `target` */
    OPERATION_SUM = 1 << 6,      /* it adds two registers, into `subject` */
    OPERATION_MAY_FAULT = 1 << 7,
};

#define NO_SUBJECT UINT8_MAX

/* An instruction. Addresses are as linked. */
struct operation {
    uint32_t address;
    uint32_t target; /* or 0 */
    uint8_t size;
    uint8_t flow;
    uint8_t flags;
    uint8_t subject;  /* the register of a sum, or of an indirect jump */
    uint8_t distance; /* x86: where in it a distance from the next instruction lies; or 0 */
};

static inline bool operation_falls_through(const struct operation *operation)
{
    return operation->flow < GOES_TO_TARGET;
}

/* Code that is being written, and will be loaded at `start`. */
struct assembly {
    byte_buffer code;
    uint64_t start;
    bool is_out_of_reach; /* some distance did not fit */
};

static inline uint64_t assembly_here(const struct assembly *assembly)
{
    return assembly->start + assembly->code.count;
}

#define LONGEST_PATCH 6

struct patch_machine {
    size_t jump_size;
    size_t short_jump_size; /* 0 if all instructions have one size */
    size_t empty_frame;     /* words from the stack pointer to the CFA, as a function starts */
    uint64_t reach;         /* of a jump, in bytes */

    /* Returns false if the bytes are no instruction. */
    bool (*decode)(struct bytes code, uint32_t address, struct operation *operation);

    void (*put_jump)(struct assembly *assembly, uint64_t target);
    void (*put_short_jump)(struct assembly *assembly, uint64_t target);

    /* Calls the hook whose address is stored at `slot`, and changes no register and no flag. */
    void (*put_hook)(struct assembly *assembly, uint64_t slot, uint32_t word);

    /* Any but a direct branch, with its target at this address. A call becomes a jump. */
    void (*put_moved)(struct assembly *assembly, const struct operation *operation,
                      const uint8_t *code, uint64_t target);

    /* Skips what follows unless the branch would be taken; `end_guard` says how far. */
    void (*put_guard)(struct assembly *assembly, const struct operation *branch,
                      const uint8_t *code);
    void (*end_guard)(struct assembly *assembly, size_t guard);

    /* Only where there are short jumps: a call of so many bytes, and a move of the stack pointer.
     */
    void (*put_call)(struct assembly *assembly, uint64_t target, size_t size);
    void (*put_stack_step)(struct assembly *assembly, int bytes);
};

extern const struct patch_machine patch_x86_64;
extern const struct patch_machine patch_aarch64;

#endif
