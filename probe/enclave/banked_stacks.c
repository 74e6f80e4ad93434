#include "banked_stacks.h"

#if SONDE_HAS_BANKED_STACKS

/* Armv7-M Architecture Reference Manual, B1.4.4. Unprivileged code may read CONTROL and IPSR. */
#define CONTROL_SPSEL (1U << 1)

/* A process stack reaches no further above the first call that is seen on it. */
#define UNSEEN_FRAMES_SIZE 4096

static struct {
    uintptr_t highest_on_main;
    bool has_met_process_stack;
    volatile bool is_on_process_stack; /* thread code was, at its last event */
} banked;

void sonde_banked_start(void)
{
    banked.highest_on_main = 0;
    banked.has_met_process_stack = false;
    banked.is_on_process_stack = false;
}

/* Above the main stack, its first event would end the calls that led to it. */
SONDE_LOCAL void meet_process_stack(struct sonde_thread *thread, uintptr_t position)
{
    uintptr_t lowest = banked.highest_on_main + sizeof(uint64_t);

    banked.has_met_process_stack = true;
    if (banked.highest_on_main && position > lowest)
        sonde_thread_request(thread, SONDE_REQUEST_STACK, (const void *)lowest,
                             position - lowest + UNSEEN_FRAMES_SIZE);
}

/* Frames may share a position, as inlined ones do; but not with a probe that they interrupt. */
SONDE_LOCAL uintptr_t handler_position(const struct sonde_thread *thread)
{
    uintptr_t busy = thread->busy;
    uintptr_t process_stack;

    __asm__ volatile("mrs %0, psp" : "=r"(process_stack));
    return busy && busy <= process_stack ? busy - sizeof(uint64_t) : process_stack;
}

uintptr_t sonde_banked_position(struct sonde_thread *thread, uintptr_t position)
{
    uint32_t control;
    uint32_t exception;

    __asm__ volatile("mrs %0, control\n mrs %1, ipsr" : "=r"(control), "=r"(exception));
    if (exception && banked.is_on_process_stack)
        return handler_position(thread);

    if (!exception)
        banked.is_on_process_stack = control & CONTROL_SPSEL;
    if (!banked.is_on_process_stack && position > banked.highest_on_main)
        banked.highest_on_main = position;
    if (banked.is_on_process_stack && !banked.has_met_process_stack)
        meet_process_stack(thread, position);
    return position;
}

#endif
