#include "libc.h"

#include "dynamic.h"

#include <pthread.h>
#include <sys/auxv.h>

#pragma weak pthread_self
#pragma weak pthread_getcpuclockid
#pragma weak pthread_key_create
#pragma weak pthread_key_delete
#pragma weak pthread_setspecific
#pragma weak mlockall

/* glibc's pthread_atfork() is a stub for this, which each module that calls it has to link. */
extern int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                             void *module) __attribute__((weak));
extern int weak_pthread_atfork(void (*before)(void), void (*in_parent)(void),
                               void (*in_child)(void)) __asm__("pthread_atfork")
    __attribute__((weak));

/* glibc has room for this many keys' values in each thread, and calls calloc() for the others. */
#define INLINE_KEYS 32

/* The kernel makes a thread's processor-time clock of its id, inverted and shifted by this. */
#define CLOCK_ID_SHIFT 3

static pthread_key_t exit_key;
static bool has_exit_key;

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

void sonde_libc_guard(void (*work)(void *), void *argument)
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
__attribute__((noinline)) void sonde_libc_guard(void (*work)(void *), void *argument)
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

uint32_t sonde_libc_thread_id(void)
{
    clockid_t clock;

    if (!pthread_self || !pthread_getcpuclockid || pthread_getcpuclockid(pthread_self(), &clock))
        return 0;
    return ~(uint32_t)clock >> CLOCK_ID_SHIFT;
}

void sonde_libc_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    if (__register_atfork)
        __register_atfork(before, in_parent, in_child, NULL);
    else if (weak_pthread_atfork)
        weak_pthread_atfork(before, in_parent, in_child);
}

void sonde_libc_prepare_thread_exit(void (*at_exit)(void *))
{
    if (!pthread_key_create || !pthread_setspecific || pthread_key_create(&exit_key, at_exit))
        return;

    has_exit_key = exit_key < INLINE_KEYS;
    if (!has_exit_key && pthread_key_delete)
        pthread_key_delete(exit_key);
}

void sonde_libc_want_thread_exit(void *argument)
{
    if (has_exit_key)
        pthread_setspecific(exit_key, argument);
}

SONDE_LOCAL int imports_mlockall(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    return sonde_dynamic_import(info, "mlockall") != NULL;
}

/* A static link has a function only if something needs it. */
bool sonde_libc_may_lock_memory(void)
{
    return getauxval(AT_BASE) ? dl_iterate_phdr(imports_mlockall, NULL) : mlockall != NULL;
}
