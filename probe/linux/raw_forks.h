/*
 * Notices a fork that runs no fork handlers, where the kernel cannot wipe the gate for the child:
 * before Linux 4.14, and under a library OS. Otherwise the child would write to its parent's block.
 */
#ifndef SONDE_LINUX_RAW_FORKS_H
#define SONDE_LINUX_RAW_FORKS_H

#include "../core/shared.h"

/* Says that the kernel cannot. Until then, the other two do nothing. */
SONDE_INTERNAL void sonde_raw_forks_expect(void);

/* Puts a tap on the loaded modules' imports of _Fork() and clone(). May call mprotect(). */
SONDE_INTERNAL void sonde_raw_forks_watch(void);

/* What the taps on syscall() call, with a system call's number, first argument and result. */
SONDE_INTERNAL void sonde_raw_forks_note_return(long number, long first, long result);

#endif
