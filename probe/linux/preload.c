/*
 * The library that the recorder preloads. It holds the runtime for every module of the process,
 * and the hooks for objects that were built with plain -finstrument-functions. In a process that
 * has no such object and none from `sonde cc`, it does nothing.
 */
#include "importers.h"
#include "modules.h"
#include "patcher.h"
#include "runtime.h"
#include "stacks.h"

#include <unistd.h>

#define EXPORTED __attribute__((visibility("default"), no_instrument_function))

__attribute__((visibility("default"))) const struct sonde_runtime sonde_preloaded_runtime_3 =
    SONDE_RUNTIME_3;
__attribute__((visibility("default"))) const struct sonde_runtime sonde_preloaded_runtime_2 =
    SONDE_RUNTIME_2;
__attribute__((visibility("default"))) const struct sonde_runtime sonde_preloaded_runtime_1 =
    SONDE_RUNTIME_1;

static const struct sonde_runtime own_runtime = SONDE_RUNTIME_3;
static volatile bool has_been_constructed;
static sonde_flag is_opening;

/* glibc sets `environ` after it has relocated everything and filled in thread-local storage. */
bool sonde_module_may_start(void)
{
    return has_been_constructed || (sonde_module_is_relocated() && environ);
}

void sonde_open_module(void)
{
    if (flag_swap(&is_opening, 0, 1))
        sonde_module_connect(&own_runtime, sonde_runtime_attach() ? &sonde_first_span : NULL);
}

EXPORTED void sonde_request(int request, const void *argument, size_t size)
{
    /* Switching stacks is no reason to attach a program that has no probes. */
    if (request != SONDE_REQUEST_STACK && sonde_module_may_start())
        sonde_runtime_attach();
    if (sonde_module_may_start())
        sonde_runtime_request(request, argument, size);
}

/*
 * glibc's start-up code in every library calls this, if anyone defines it, before the library's
 * constructors. So we learn of new modules without wrapping dlopen().
 */
EXPORTED void __gmon_start__(void)
{
    if (sonde_module_may_start()) {
        sonde_importers_adopt();
        sonde_patcher_call();
    }
}

/* Resolved at load time, since the loader's list is not safe in a signal handler. */
static int (*real_swapcontext)(ucontext_t *, const ucontext_t *);
static int (*real_setcontext)(const ucontext_t *);
static int (*real_sigaltstack)(const stack_t *, stack_t *);

SONDE_LOCAL void find_real_functions(void)
{
    real_sigaltstack = sonde_importers_find_next("sigaltstack");
    real_swapcontext = sonde_importers_find_next("swapcontext");
    real_setcontext = sonde_importers_find_next("setcontext");
}

SONDE_LOCAL __attribute__((constructor)) void construct(void)
{
    has_been_constructed = true;
    find_real_functions();
    sonde_importers_adopt();
    sonde_patcher_call();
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
