/* Gives each Linux thread its state, and takes it back when the thread ends. */
#ifndef SONDE_LINUX_THREADS_H
#define SONDE_LINUX_THREADS_H

#include "../core/thread.h"

#define SONDE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Never null. A thread that has no state yet points at one that refuses the fast path. */
extern __attribute__((visibility("hidden"))) SONDE_THREAD_LOCAL struct sonde_thread *sonde_current;

/* False before the thread has state, and in a child of fork until it has been started again. */
SONDE_INLINE bool sonde_threads_is_live(const struct sonde_thread *thread)
{
    return thread->writer.cursor.stack_base != 0;
}

/* These run with signals blocked, between libc_enter() and libc_leave(). */

/* Returns the offset of sonde_current from the thread pointer, for the hooks. */
SONDE_INTERNAL intptr_t sonde_threads_prepare(void);

/* Starts this thread's stream, afresh if it has one. Returns null if there is no memory. */
SONDE_INTERNAL struct sonde_thread *sonde_threads_start(void);

#endif
