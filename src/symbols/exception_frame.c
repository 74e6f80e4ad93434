#include "symbols/exception_frame.h"

/* Armv7-M Architecture Reference Manual, B1.5.6 to B1.5.8, and Armv8-M's EXC_RETURN. */
#define EXC_RETURN_PREFIX 0xffffff80U
#define EXC_RETURN_SECURE_HANDLER (1U << 0)
#define EXC_RETURN_RESERVED (1U << 1)
#define EXC_RETURN_PROCESS_STACK (1U << 2)
#define EXC_RETURN_BASIC_FRAME (1U << 4)
#define EXC_RETURN_DEFAULT_STACKING (1U << 5)
#define EXC_RETURN_SECURE_STACK (1U << 6)

#define XPSR_PADDED (1U << 9)
#define XPSR_THUMB (1U << 24)

#define WORD_SIZE UINT64_C(4)
#define FLOATING_POINT_WORDS 18
#define CALLEE_SAVED_WORDS 10

enum stacked {
    STACKED_LR = 5,
    STACKED_PC,
    STACKED_XPSR,
    STACKED_WORDS,
};

bool exception_is_return(uint64_t link)
{
    return (link & (EXC_RETURN_PREFIX | EXC_RETURN_RESERVED)) == EXC_RETURN_PREFIX;
}

bool exception_uses_process_stack(uint64_t link)
{
    return link & EXC_RETURN_PROCESS_STACK;
}

bool exception_unwind(struct unwind_frame *frame)
{
    const struct unwind_machine *machine = frame->machine;
    uint64_t link = frame->link;
    uint64_t start = frame->registers[machine->stack_pointer];
    uint64_t words[STACKED_WORDS];

    /* The other security state has stacks of its own. */
    if (!(link & EXC_RETURN_SECURE_HANDLER) != !(link & EXC_RETURN_SECURE_STACK))
        return false;

    start += link & EXC_RETURN_DEFAULT_STACKING ? 0 : CALLEE_SAVED_WORDS * WORD_SIZE;
    for (size_t i = STACKED_LR; i < STACKED_WORDS; i++) {
        if (!frame->read(frame->context, start + i * WORD_SIZE, &words[i]))
            return false;
    }
    if (!(words[STACKED_XPSR] & XPSR_THUMB) || words[STACKED_PC] % 2)
        return false;

    uint64_t size = STACKED_WORDS + (link & EXC_RETURN_BASIC_FRAME ? 0 : FLOATING_POINT_WORDS) +
                    !!(words[STACKED_XPSR] & XPSR_PADDED);
    frame->registers[machine->stack_pointer] = start + size * WORD_SIZE;
    frame->registers[machine->link_register] = words[STACKED_LR];
    frame->pc = words[STACKED_PC];
    frame->is_return = false;
    return true;
}
