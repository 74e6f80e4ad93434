/*
 * The library that the recorder preloads. It holds the runtime for every module of the process,
 * and the hooks for objects that were built with plain -finstrument-functions. In a process that
 * calls no hook, it does nothing.
 */
#include "modules.h"
#include "runtime.h"
#include "stacks.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default"), no_instrument_function))

__attribute__((visibility("default"))) const struct sonde_runtime sonde_preloaded_runtime_1 =
    SONDE_RUNTIME_MEMBERS;

static const struct sonde_runtime own_runtime = SONDE_RUNTIME_MEMBERS;
const struct sonde_span *sonde_module_span = &sonde_first_span;
const struct sonde_runtime *sonde_module_runtime = &own_runtime;

EXPORTED void sonde_request(int request, const void *argument, size_t size)
{
    /* Switching stacks is no reason to attach a program that has no probes. */
    if (request != SONDE_REQUEST_STACK || sonde_runtime_is_attached())
        sonde_runtime_request(request, argument, size);
}

/*
 * glibc's start-up code in every library calls this, if anyone defines it, before the library's
 * constructors. So we learn that an address may have changed hands without wrapping dlopen().
 */
EXPORTED void __gmon_start__(void)
{
    sonde_modules_sweep();
}

/* Resolved at load time, since dlsym() is not safe in a signal handler. */
static int (*real_swapcontext)(ucontext_t *, const ucontext_t *);
static int (*real_setcontext)(const ucontext_t *);
static int (*real_sigaltstack)(const stack_t *, stack_t *);

SONDE_LOCAL __attribute__((constructor)) void find_real_functions(void)
{
    real_sigaltstack = dlsym(RTLD_NEXT, "sigaltstack");
    real_swapcontext = dlsym(RTLD_NEXT, "swapcontext");
    real_setcontext = dlsym(RTLD_NEXT, "setcontext");
}

EXPORTED int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    if (!real_swapcontext)
        find_real_functions();
    sonde_declare_context(to);
    return real_swapcontext(from, to);
}

EXPORTED int setcontext(const ucontext_t *to)
{
    if (!real_setcontext)
        find_real_functions();
    sonde_declare_context(to);
    return real_setcontext(to);
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *previous)
{
    if (!real_sigaltstack)
        find_real_functions();
    return sonde_declare_signal_stack(stack, real_sigaltstack(stack, previous));
}
