/*
 * The little that the probe needs of the C library. Before glibc 2.34 the thread functions are
 * missing from a program that has no threads, so every reference to one is weak.
 */
#ifndef SONDE_LINUX_LIBC_H
#define SONDE_LINUX_LIBC_H

#include "guard.h"
#include "system.h"

/* These run inside sonde_guard_run(). None makes a system call, or calls malloc(). */

/* This thread's id, or 0. It is the parent's after a fork that the C library took no part in. */
SONDE_INTERNAL uint32_t sonde_libc_thread_id(void);

SONDE_INTERNAL void sonde_libc_at_fork(void (*before)(void), void (*in_parent)(void),
                                       void (*in_child)(void));

/* Chooses the function that threads call as they exit, if they ask to and it can be arranged. */
SONDE_INTERNAL void sonde_libc_prepare_thread_exit(void (*at_exit)(void *));
SONDE_INTERNAL void sonde_libc_want_thread_exit(void *argument);

/* Whether the program may call mlockall(), which counts all that is mapped against a small limit.
 */
SONDE_INTERNAL bool sonde_libc_may_lock_memory(void);

#endif
