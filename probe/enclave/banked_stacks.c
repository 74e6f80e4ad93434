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

    volatile int handler_depth; /* calls that are open in handlers */
    struct sonde_thread *volatile interrupted;
    volatile uintptr_t interrupted_at;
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

/*
 * A scheduler's handler changes the current task halfway, so all of a handler's events go where its
 * first did. Frames may share a position, as inlined ones do; but not with a probe they interrupt.
 */
SONDE_LOCAL struct sonde_thread *place_handler(struct sonde_thread *thread, unsigned kind,
                                               uintptr_t *position)
{
    if (banked.handler_depth <= 0) {
        uintptr_t process_stack;
        __asm__ volatile("mrs %0, psp" : "=r"(process_stack));
        banked.interrupted = thread;
        banked.interrupted_at = process_stack;
        banked.handler_depth = 0;
    }
    banked.handler_depth += kind & SONDE_KIND_IS_LEAVE ? -1 : 1;

    uintptr_t busy = banked.interrupted->busy;
    *position =
        busy && busy <= banked.interrupted_at ? busy - sizeof(uint64_t) : banked.interrupted_at;
    return banked.interrupted;
}

struct sonde_thread *sonde_banked_place(struct sonde_thread *thread, unsigned kind,
                                        uintptr_t *position)
{
    uint32_t control;
    uint32_t exception;

    __asm__ volatile("mrs %0, control\n mrs %1, ipsr" : "=r"(control), "=r"(exception));
    if (exception && banked.is_on_process_stack)
        return place_handler(thread, kind, position);

    if (!exception) {
        banked.handler_depth = 0;
        banked.is_on_process_stack = control & CONTROL_SPSEL;
    }
    if (!banked.is_on_process_stack && *position > banked.highest_on_main)
        banked.highest_on_main = *position;
    if (banked.is_on_process_stack && !banked.has_met_process_stack)
        meet_process_stack(thread, *position);
    return thread;
}

#endif
