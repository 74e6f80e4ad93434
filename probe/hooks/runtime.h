/*
 * How the hooks in each executable and library reach the one runtime of their process.
 *
 * Hooks are linked into every module with hidden visibility: a call through the PLT would let
 * lazy binding clobber r10, which gcc keeps live across __return__. Binaries carry these layouts,
 * so changing one means a new number in the runtime's two symbol names.
 */
#ifndef SONDE_HOOKS_RUNTIME_H
#define SONDE_HOOKS_RUNTIME_H

#include "../core/layout.h"

/* Offsets for the x86-64 hooks; runtime.c checks them against the structures. */
#define SPAN_START 0
#define SPAN_SIZE 8
#define SPAN_CODE 16
#define SPAN_TLS_OFFSET 24
#define SPAN_NEXT 32
#define SPAN_FIRST 40
#define THREAD_NEXT 0
#define THREAD_LIMIT 8
#define THREAD_TIME_BASE 16
#define THREAD_STACK_BASE 24
#define THREAD_PROBE 32
#define THREAD_RESTART_WORD 136
#define PROBE_MODE 0
#define PROBE_COUNTER 8
#define PROBE_MODE_COUNTER 1

/* The kernel requires this before a restartable sequence's abort handler; glibc's value on x86. */
#define RESTART_SIGNATURE 0x53053053

/* `sonde cc` aligns functions to this under clang's LTO: see sonde_framed_enter_lto. */
#define LTO_FUNCTION_ALIGNMENT 128

#ifndef __ASSEMBLER__

#include "../core/shared.h"

/* A module's code, as the fast path needs it. Spans are never freed, and size 0 matches nothing. */
struct sonde_span {
    uintptr_t start;
    volatile uintptr_t size;
    uintptr_t code;
    intptr_t tls_offset; /* from the thread pointer to the pointer to this thread's state */
    const struct sonde_span *volatile next;
    const struct sonde_span *first;
};

struct sonde_runtime {
    /* Returns the span of the module that holds `address`, or null if nothing is recording. */
    const struct sonde_span *(*open)(uintptr_t address);
    void (*event)(unsigned kind, uintptr_t address, uintptr_t position);
    void (*request)(int request, const void *argument, size_t size);
};

/* The recorder preloads the first. The second, in the executable, serves where it cannot. */
extern const struct sonde_runtime sonde_preloaded_runtime_1 __attribute__((weak));
extern const struct sonde_runtime sonde_linked_runtime_1 __attribute__((weak));

/* Each module has its own. Both are null while the module is not being recorded. */
extern __attribute__((visibility("hidden"))) const struct sonde_span *sonde_module_span;
extern __attribute__((visibility("hidden"))) const struct sonde_runtime *sonde_module_runtime;

/* Only the preloaded library lets other modules call its hooks. */
#ifdef SONDE_PRELOAD
#define SONDE_HOOK __attribute__((visibility("default"), no_instrument_function))
#else
#define SONDE_HOOK SONDE_INTERNAL
#endif

SONDE_HOOK void __cyg_profile_func_enter(void *function, void *call_site);
SONDE_HOOK void __cyg_profile_func_exit(void *function, void *call_site);

#endif
#endif
