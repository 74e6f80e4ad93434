/* Connects one executable or library to the process's runtime, before its constructors run. */
#include "runtime.h"

const struct sonde_span *sonde_module_span;
const struct sonde_runtime *sonde_module_runtime;

/* Not static, because `sonde cc` asks for it by name to take this file out of the archive. */
SONDE_INTERNAL void sonde_open_module(void)
{
    const struct sonde_runtime *runtime =
        &sonde_preloaded_runtime_1 ? &sonde_preloaded_runtime_1 : &sonde_linked_runtime_1;
    const struct sonde_span *span = runtime ? runtime->open((uintptr_t)sonde_open_module) : NULL;
    if (!span)
        return;

    sonde_module_runtime = runtime;
    __atomic_store_n(&sonde_module_span, span, __ATOMIC_RELEASE);
}

/* A lower number than the constructor attribute allows. */
__attribute__((section(".init_array.00000"),
               used)) static void (*const opener)(void) = sonde_open_module;

SONDE_INTERNAL void sonde_request(int request, const void *argument, size_t size)
{
    if (sonde_module_runtime)
        sonde_module_runtime->request(request, argument, size);
}
