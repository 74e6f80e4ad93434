/*
 * Something that a thread has to do every few microseconds, whatever else it is doing: ticking the
 * software clock. Work that takes longer than that goes in slices, with a beat between them.
 */
#ifndef OS_YIELD_HOOK_H
#define OS_YIELD_HOOK_H

struct yield_hook {
    void (*run)(struct yield_hook *hook);
};

/* This thread's; usually null. */
extern _Thread_local struct yield_hook *yield_hook_current;

static inline void yield_hook_run(void)
{
    if (yield_hook_current)
        yield_hook_current->run(yield_hook_current);
}

#endif
