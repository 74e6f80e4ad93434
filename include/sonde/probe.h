/*
 * What a profiled program can ask of sonde.
 *
 * Every function here does nothing when no recorder is attached, needs no library to link,
 * preserves errno, and may be called from any thread and from a signal handler.
 */
#ifndef SONDE_PROBE_H
#define SONDE_PROBE_H

#include <stddef.h>

/* Leaves a function unrecorded. Its time goes to its caller; its callees are still recorded. */
#define SONDE_NO_TRACE __attribute__((no_instrument_function))

#ifdef __cplusplus
extern "C" {
#endif

/* The one entry point behind the functions below. It is null in a program without probes. */
extern void sonde_request(int request, const void *argument, size_t size) __attribute__((weak));

enum {
    SONDE_REQUEST_PAUSE = 1,
    SONDE_REQUEST_RESUME = 2,
    SONDE_REQUEST_MARK = 3,
    SONDE_REQUEST_PHASE_BEGIN = 4,
    SONDE_REQUEST_PHASE_END = 5,
    SONDE_REQUEST_SNAPSHOT = 6,
    SONDE_REQUEST_STACK = 7
};

#define SONDE_WRAPPER static __inline__ __attribute__((always_inline, unused)) SONDE_NO_TRACE

SONDE_WRAPPER void sonde_try_request(int request, const void *argument, size_t size)
{
    if (sonde_request)
        sonde_request(request, argument, size);
}

/* Stops recording in every thread of this process. Pauses do not nest. */
SONDE_WRAPPER void sonde_pause(void)
{
    sonde_try_request(SONDE_REQUEST_PAUSE, NULL, 0);
}

/* Records again, also after `sonde record --paused`. Stacks are right from the first event on. */
SONDE_WRAPPER void sonde_resume(void)
{
    sonde_try_request(SONDE_REQUEST_RESUME, NULL, 0);
}

/* Puts a label on this thread's timeline. The first 127 bytes of the text are kept. */
SONDE_WRAPPER void sonde_mark(const char *text)
{
    sonde_try_request(SONDE_REQUEST_MARK, text, 0);
}

/* Begins a named interval that covers every thread of this process. Phases nest. */
SONDE_WRAPPER void sonde_phase_begin(const char *name)
{
    sonde_try_request(SONDE_REQUEST_PHASE_BEGIN, name, 0);
}

/* Ends the phase that this thread began last. */
SONDE_WRAPPER void sonde_phase_end(void)
{
    sonde_try_request(SONDE_REQUEST_PHASE_END, NULL, 0);
}

/* Saves what has been recorded so far as a numbered snapshot, and waits until it is taken. */
SONDE_WRAPPER void sonde_snapshot(void)
{
    sonde_try_request(SONDE_REQUEST_SNAPSHOT, NULL, 0);
}

/*
 * Declares a coroutine's stack to this thread, before the thread first switches to it.
 * Only coroutine libraries that switch without swapcontext() need this.
 */
SONDE_WRAPPER void sonde_stack(const void *lowest_address, size_t size)
{
    sonde_try_request(SONDE_REQUEST_STACK, lowest_address, size);
}

#undef SONDE_WRAPPER

#ifdef __cplusplus
}
#endif

#endif
