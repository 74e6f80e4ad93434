#include "raw_forks.h"

#include "dynamic.h"
#include "process.h"

#include <sched.h>

struct clone_start {
    int (*function)(void *);
    void *argument;
};

static volatile bool are_expected;
static int (*real_fork)(void);
static int (*real_vfork)(void);
static int (*real_clone)(int (*function)(void *), void *stack, int flags, void *argument, ...);

void sonde_raw_forks_expect(void)
{
    are_expected = true;
}

/* A child on a stack of its own could not return through a tap's frame. */
bool sonde_raw_forks_is_one(long number, long flags, long stack)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return are_expected;
#endif
    return are_expected && number == SYS_clone && !(flags & CLONE_VM) && !stack;
}

long sonde_raw_forks_after(long result)
{
    if (result == 0)
        sonde_process_wipe();
    return result;
}

SONDE_LOCAL int tap_fork(void)
{
    return (int)sonde_raw_forks_after(real_fork());
}

/* Only for a system whose vfork() is a fork. Elsewhere the child would spoil this frame. */
SONDE_LOCAL int tap_vfork(void)
{
    return (int)sonde_raw_forks_after(real_vfork());
}

SONDE_LOCAL int start_clone(void *argument)
{
    const struct clone_start *start = argument;

    sonde_process_wipe();
    return start->function(start->argument);
}

/* A child with memory of its own has a copy of this frame, however long it takes to start. */
SONDE_LOCAL int tap_clone(int (*function)(void *), void *stack, int flags, void *argument,
                          void *parent_id, void *storage, void *child_id)
{
    struct clone_start start = {function, argument};

    if (flags & CLONE_VM || !function)
        return real_clone(function, stack, flags, argument, parent_id, storage, child_id);
    return real_clone(start_clone, stack, flags, &start, parent_id, storage, child_id);
}

SONDE_LOCAL int find_real_forks(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    if (!real_fork)
        real_fork = sonde_dynamic_export(info->dlpi_addr, sonde_dynamic_of(info), "_Fork");
    if (!real_vfork && sonde_process_variable("SONDE_VFORK_COPIES="))
        real_vfork = sonde_dynamic_export(info->dlpi_addr, sonde_dynamic_of(info), "vfork");
    if (!real_clone)
        real_clone = sonde_dynamic_export(info->dlpi_addr, sonde_dynamic_of(info), "clone");
    return real_fork && real_clone;
}

SONDE_LOCAL int tap_forks(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    sonde_dynamic_rebind(info, "_Fork", real_fork ? (void *)tap_fork : NULL);
    sonde_dynamic_rebind(info, "vfork", real_vfork ? (void *)tap_vfork : NULL);
    sonde_dynamic_rebind(info, "clone", real_clone ? (void *)tap_clone : NULL);
    return 0;
}

void sonde_raw_forks_watch(void)
{
    if (!are_expected)
        return;

    dl_iterate_phdr(find_real_forks, NULL);
    dl_iterate_phdr(tap_forks, NULL);
}
