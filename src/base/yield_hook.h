/*
 * Something that has to be done every few microseconds, whatever else is going on. Longer work that
 * is given a hook goes in slices, and runs the hook between them.
 */
#ifndef BASE_YIELD_HOOK_H
#define BASE_YIELD_HOOK_H

#include <stdbool.h>

struct yield_hook {
    void (*run)(void *context); /* null while there is nothing to do */
    void *context;
};

/* Here and below, the hook may be null. */
static inline bool yield_hook_is_set(const struct yield_hook *hook)
{
    return hook && hook->run;
}

static inline void yield_hook_run(const struct yield_hook *hook)
{
    if (yield_hook_is_set(hook))
        hook->run(hook->context);
}

#endif
