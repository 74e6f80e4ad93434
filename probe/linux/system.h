/*
 * System calls for code that runs inside someone else's program: they leave errno alone, are not
 * cancellation points, and cannot reach a function that the program has replaced.
 *
 * A seccomp filter may kill the program for any of them. While it attaches, the probe makes those
 * that the loader has just made. For all others it needs leave: see waiting.h.
 */
#ifndef SONDE_LINUX_SYSTEM_H
#define SONDE_LINUX_SYSTEM_H

#include "../core/shared.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SONDE_HIDDEN __attribute__((visibility("hidden")))
#define SONDE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define LARGEST_ERROR 4095

/* Returns the result, or minus the error number. */
SONDE_INLINE long system_call_6(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else
    int saved = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
#endif
}

SONDE_INLINE long system_call(long number, long a, long b, long c, long d)
{
    return system_call_6(number, a, b, c, d, 0, 0);
}

/* Null for an error. */
SONDE_INLINE void *system_address(long result)
{
    return (unsigned long)result >= (unsigned long)-LARGEST_ERROR ? NULL : (void *)result;
}

/* Maps part of a file, shared; or with no descriptor, private memory. Returns null on failure. */
SONDE_INLINE void *system_map(size_t size, int descriptor, size_t offset)
{
    long flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
#ifdef SYS_mmap2
    long number = SYS_mmap2;
    offset /= 4096;
#else
    long number = SYS_mmap;
#endif
    return system_address(system_call_6(number, 0, (long)size, PROT_READ | PROT_WRITE, flags,
                                        descriptor, (long)offset));
}

SONDE_INLINE void system_unmap(void *memory, size_t size)
{
    system_call(SYS_munmap, (long)memory, (long)size, 0, 0);
}

SONDE_INLINE uint64_t system_nanoseconds(void)
{
    long time[2] = {0, 0};

    system_call(SYS_clock_gettime, 1 /* CLOCK_MONOTONIC */, (long)time, 0, 0);
    return (uint64_t)time[0] * 1000000000 + (uint64_t)time[1];
}

#endif
