/* For ld --wrap. A file of its own, so that it is linked only where the C library has contexts. */
#include "stacks.h"

#define WRAPPER __attribute__((weak, visibility("hidden"), no_instrument_function))

int __real_swapcontext(ucontext_t *from, const ucontext_t *to);
int __real_setcontext(const ucontext_t *to);

WRAPPER int __wrap_swapcontext(ucontext_t *from, const ucontext_t *to)
{
    sonde_declare_context(to);
    return __real_swapcontext(from, to);
}

WRAPPER int __wrap_setcontext(const ucontext_t *to)
{
    sonde_declare_context(to);
    return __real_setcontext(to);
}
