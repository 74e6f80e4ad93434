/* Keeps a value in AArch64's x18, as a shadow call stack does. Compile it with -ffixed-x18. */
#include "traced.h"

#include <pthread.h>

#ifdef __aarch64__

#define VALUE 0x1234567

LEAF(leaf)

/* Its thread's first probe calls the C library, and later ones wait for blocks. */
UNTRACED void *check(void *argument)
{
    long value = VALUE;

    __asm__ volatile("mov x18, %0" : : "r"(value));
    REPEAT(100000)
        leaf();
    __asm__ volatile("mov %0, x18" : "=r"(value));
    if (value != VALUE)
        abort();
    return argument;
}

/* With --wrap, this stands for a C library that uses the register. */
int __real_pthread_setspecific(pthread_key_t key, const void *value);

SONDE_NO_TRACE int __wrap_pthread_setspecific(pthread_key_t key, const void *value)
{
    __asm__ volatile("mov x18, xzr");
    return __real_pthread_setspecific(key, value);
}

int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, check, NULL) || pthread_join(thread, NULL);
}

#endif
