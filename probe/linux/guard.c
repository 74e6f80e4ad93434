#include "guard.h"

#include <errno.h>

#ifdef __x86_64__

#include <cpuid.h>

/* Intel SDM volume 1, chapter 13: x87, SSE, AVX and the three parts of AVX-512. */
#define XSAVE_COMPONENTS 0xe7U
#define XSAVE_LEAF 13
#define XSAVE_ALIGNMENT 64
#define FXSAVE_SIZE 512
#define XSAVE_HEADER_SIZE 64

SONDE_LOCAL size_t measure_vector_state(void)
{
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
    unsigned enabled;

    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        return FXSAVE_SIZE;

    __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
    int last = 31 - __builtin_clz(enabled & XSAVE_COMPONENTS);
    if (last < 2)
        return FXSAVE_SIZE;

    __cpuid_count(XSAVE_LEAF, last, a, b, c, d);
    return b + a;
}

void sonde_guard_run(void (*work)(void *), void *argument)
{
    static volatile size_t state_size;
    if (!state_size)
        state_size = measure_vector_state();

    size_t size = state_size;
    char *state = __builtin_alloca_with_align(size, 8 * (size_t)XSAVE_ALIGNMENT);
    if (size == FXSAVE_SIZE) {
        __asm__ volatile("fxsave64 (%0)" : : "r"(state) : "memory");
    } else {
        for (size_t i = 0; i < XSAVE_HEADER_SIZE / sizeof(uint64_t); i++)
            ((volatile uint64_t *)(void *)(state + FXSAVE_SIZE))[i] = 0;
        __asm__ volatile("xsave64 (%0)" : : "r"(state), "a"(XSAVE_COMPONENTS), "d"(0) : "memory");
    }

    int error = errno;
    work(argument);
    errno = error;

    if (size == FXSAVE_SIZE)
        __asm__ volatile("fxrstor64 (%0)" : : "r"(state) : "memory");
    else
        __asm__ volatile("xrstor64 (%0)" : : "r"(state), "a"(XSAVE_COMPONENTS), "d"(0) : "memory");
}

#else

/* The hooks are ordinary functions, whose callers expect vector registers to change. */
__attribute__((noinline)) void sonde_guard_run(void (*work)(void *), void *argument)
{
#ifdef __aarch64__
    /* A program may keep x18 for a shadow call stack. The probe is compiled to leave it alone. */
    uint64_t platform_register;
    __asm__ volatile("mov %0, x18" : "=r"(platform_register) : : "memory");
#endif

    int error = errno;
    work(argument);
    errno = error;

#ifdef __aarch64__
    __asm__ volatile("mov x18, %0" : : "r"(platform_register) : "memory");
#endif
}

#endif
