/* Notices when the program is about to install a seccomp filter through the C library. */
#ifndef SONDE_LINUX_FILTERS_H
#define SONDE_LINUX_FILTERS_H

#include "../core/shared.h"

/* Puts a tap on the loaded modules' imports of prctl() and syscall(). May call mprotect(). */
SONDE_INTERNAL void sonde_filters_watch(void);

/* What the taps call, with a system call's number and first argument. */
SONDE_INTERNAL void sonde_filters_note_call(long number, long first);

/* Whether this process, or one that it was forked from, has begun to install one. */
SONDE_INTERNAL bool sonde_filters_are_coming(void);

#endif
