/*
 * How the hooks in each executable and library reach the one runtime of their process.
 *
 * Hooks are linked into every module with hidden visibility: a call through the PLT would let
 * lazy binding clobber r10, which gcc keeps live across __return__. Binaries carry these layouts,
 * so changing one means a new number in the runtime's two symbol names. Hooks and a runtime whose
 * numbers differ still work together, with no fast path.
 */
#ifndef SONDE_HOOKS_RUNTIME_H
#define SONDE_HOOKS_RUNTIME_H

#include "../core/layout.h"

/* Whether the hooks are in assembly. SONDE_HOOKS_IN_C lets a benchmark compare the two kinds. */
#if defined(__x86_64__) || (defined(__aarch64__) && defined(__LP64__) && !defined(SONDE_HOOKS_IN_C))
#define SONDE_HAS_FAST_PATH 1
#else
#define SONDE_HAS_FAST_PATH 0
#endif

/* The first number with today's fast path. Until 3, a span had no true `tls_offset` on AArch64. */
#ifdef __aarch64__
#define OLDEST_FAST_NUMBER 3
#else
#define OLDEST_FAST_NUMBER 2
#endif

/* Offsets for those hooks; runtime.c checks them against the structures. */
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
#define THREAD_GATE 144
#define THREAD_RESTART_WORD 152
#define THREAD_BUSY 160
#define GATE_MODE 0
#define GATE_COUNTER 8
#define GATE_MODE_COUNTER 2

/* A kind that is no event: a hook that handlers interrupted has their events written out. */
#define KIND_FLUSH 4

/* The kernel requires this before a restartable sequence's abort handler. It is glibc's value. */
#ifdef __aarch64__
#define RESTART_SIGNATURE 0xd428bc00
#else
#define RESTART_SIGNATURE 0x53053053
#endif

/* `sonde cc` 0.1 aligned functions to this under clang's LTO: see sonde_framed_enter_lto. */
#define LTO_FUNCTION_ALIGNMENT 128

#ifndef __ASSEMBLER__

#include "../core/shared.h"

/* A module's code, as the fast path needs it. Spans are never freed, and size 0 matches nothing. */
struct sonde_span {
    uintptr_t start;
    volatile uintptr_t size;
    uintptr_t code;
    intptr_t tls_offset; /* from the thread pointer to this thread's state */
    const struct sonde_span *volatile next;
    const struct sonde_span *first;
};

/* As dl_iterate_phdr(), which lists only the modules of its caller's namespace. */
struct dl_phdr_info;
typedef int sonde_image_visitor(struct dl_phdr_info *info, size_t size, void *argument);
typedef int sonde_image_lister(sonde_image_visitor *visit, void *argument);

/* A request besides those of <sonde/probe.h>. The argument is a struct sonde_early_events. */
#define SONDE_REQUEST_EARLY (-1)

struct sonde_early_events {
    uintptr_t untimed;
    uintptr_t lost;
};

struct sonde_runtime {
    /* Returns the span of the module that holds `address`, or null if nothing is recording. */
    const struct sonde_span *(*open)(uintptr_t address, sonde_image_lister *list);
    void (*event)(unsigned kind, uintptr_t address, uintptr_t position);
    void (*request)(int request, const void *argument, size_t size);
};

/* The recorder preloads the first. The second, in the executable, serves where it cannot. */
extern const struct sonde_runtime sonde_preloaded_runtime_3 __attribute__((weak));
extern const struct sonde_runtime sonde_linked_runtime_3 __attribute__((weak));
extern const struct sonde_runtime sonde_preloaded_runtime_2 __attribute__((weak));
extern const struct sonde_runtime sonde_linked_runtime_2 __attribute__((weak));
extern const struct sonde_runtime sonde_preloaded_runtime_1 __attribute__((weak));
extern const struct sonde_runtime sonde_linked_runtime_1 __attribute__((weak));

/* Each module has its own. Both are null while the module is not being recorded. */
extern __attribute__((visibility("hidden"))) const struct sonde_span *sonde_module_span;
extern __attribute__((visibility("hidden"))) const struct sonde_runtime *sonde_module_runtime;

/* Set once it is known whether the module is recorded. Until then, its events are kept for later.
 */
extern __attribute__((visibility("hidden"))) volatile bool sonde_module_has_started;

/* Matches no address, so hooks that are given it have no fast path. */
extern __attribute__((visibility("hidden"))) const struct sonde_span sonde_empty_span;

SONDE_INLINE bool sonde_module_is_relocated(void)
{
    return *(const struct sonde_span *const volatile *)&sonde_empty_span.first == &sonde_empty_span;
}

/* Every hook's slow path. It may run before the module has been relocated. */
SONDE_INTERNAL void sonde_module_event(unsigned kind, uintptr_t address, uintptr_t position);

/* Calls sonde_module_connect(), unless the module has started. */
SONDE_INTERNAL void sonde_open_module(void);

/* Starts the module, and passes on the events that were kept. With a null span, it is off. */
SONDE_INTERNAL void sonde_module_connect(const struct sonde_runtime *runtime,
                                         const struct sonde_span *span);

/* Whether the module has been relocated, and the C library and thread-local storage are ready. */
SONDE_INTERNAL bool sonde_module_may_start(void);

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
