/*
 * System calls for code that runs inside someone else's program: they leave errno and the vector
 * registers alone, and are not cancellation points.
 *
 * A library OS expects its calls from its own C library: it has to trap the bare instruction, if it
 * can. So calls go through syscall() until sonde_system_go_direct().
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

/* Returns the result, or minus the error number. The first call is not safe in a signal handler. */
SONDE_INTERNAL long sonde_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Says that there is no library OS. From then on, calls bypass the C library where they can. */
SONDE_INTERNAL void sonde_system_go_direct(void);

SONDE_INLINE long system_call(long number, long a, long b, long c, long d)
{
    return sonde_system_call(number, a, b, c, d, 0, 0);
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
    return system_address(sonde_system_call(number, 0, (long)size, PROT_READ | PROT_WRITE, flags,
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
