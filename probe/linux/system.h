/*
 * System calls for code that runs inside someone else's program: they leave errno alone, are not
 * cancellation points, and cannot reach a function that the program has replaced.
 */
#ifndef SONDE_LINUX_SYSTEM_H
#define SONDE_LINUX_SYSTEM_H

#include "../core/shared.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the result, or minus the error number. */
SONDE_INLINE long system_call(long number, long first, long second, long third, long fourth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#else
    int saved = errno;
    long result = syscall(number, first, second, third, fourth);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
#endif
}

/*
 * The probe is compiled to use no vector register, but the C library is not. Calls into it stand
 * between these two, which keep errno and the registers that gcc's hooks must preserve.
 */
struct libc_guard {
    int error;
#ifdef __x86_64__
    char registers[512] __attribute__((aligned(16)));
#endif
};

SONDE_INLINE void libc_enter(struct libc_guard *guard)
{
#ifdef __x86_64__
    __asm__ volatile("fxsave64 %0" : "=m"(guard->registers) : : "memory");
#endif
    guard->error = errno;
}

SONDE_INLINE void libc_leave(const struct libc_guard *guard)
{
    errno = guard->error;
#ifdef __x86_64__
    __asm__ volatile("fxrstor64 %0" : : "m"(guard->registers) : "memory");
#endif
}

/* Blocks every signal in this thread, and returns the mask to restore. */
SONDE_INLINE uint64_t signals_block(void)
{
    uint64_t all = UINT64_MAX;
    uint64_t before = 0;

    system_call(SYS_rt_sigprocmask, 2 /* SIG_SETMASK */, (long)&all, (long)&before, sizeof(all));
    return before;
}

SONDE_INLINE void signals_restore(uint64_t mask)
{
    system_call(SYS_rt_sigprocmask, 2 /* SIG_SETMASK */, (long)&mask, 0, sizeof(mask));
}

/* A lock for rare, short work. The holder has signals blocked. */
SONDE_INLINE void spin_lock(sonde_flag *lock)
{
    while (!flag_swap(lock, 0, 1))
        system_call(SYS_sched_yield, 0, 0, 0, 0);
}

SONDE_INLINE void spin_unlock(sonde_flag *lock)
{
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

#endif
