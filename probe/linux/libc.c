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
