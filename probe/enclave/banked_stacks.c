#include "banked_stacks.h"

#if SONDE_HAS_BANKED_STACKS

/* Armv7-M Architecture Reference Manual, B1.4.4. Unprivileged code may read both registers. */
#define CONTROL_SPSEL (1U << 1)

/* Where the first handler's frame is said to be: below RAM, with room for nesting on both sides. */
#define HANDLER_POSITION 0x40000

/* A process stack reaches no further above the first call that is seen on it. */
#define UNSEEN_FRAMES_SIZE 4096

static struct {
    uintptr_t highest_on_main;
    uintptr_t first_handler;
    bool uses_process_stack;
} banked;

void sonde_banked_start(void)
{
    banked.highest_on_main = 0;
    banked.uses_process_stack = false;
}

/* Above the main stack, its first event would end the calls that led to it. */
SONDE_LOCAL void meet_process_stack(struct sonde_thread *thread, uintptr_t position)
{
    uintptr_t lowest = banked.highest_on_main + sizeof(uint64_t);

    banked.uses_process_stack = true;
    if (banked.highest_on_main && position > lowest)
        sonde_thread_request(thread, SONDE_REQUEST_STACK, (const void *)lowest,
                             position - lowest + UNSEEN_FRAMES_SIZE);
}

uintptr_t sonde_banked_position(struct sonde_thread *thread, uintptr_t position)
{
    uint32_t control;
    uint32_t exception;

    __asm__ volatile("mrs %0, control\n mrs %1, ipsr" : "=r"(control), "=r"(exception));
    if (exception && banked.uses_process_stack) {
        if (!banked.first_handler)
            banked.first_handler = position;
        return position - banked.first_handler + HANDLER_POSITION;
    }

    if (!(control & CONTROL_SPSEL) && position > banked.highest_on_main)
        banked.highest_on_main = position;
    if ((control & CONTROL_SPSEL) && !banked.uses_process_stack)
        meet_process_stack(thread, position);
    return position;
}

#endif
