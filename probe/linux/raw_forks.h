/*
 * Notices a fork that runs no fork handlers, where the kernel cannot wipe the gate for the child:
 * before Linux 4.14, and under a library OS. Otherwise the child would write to its parent's block.
 */
#ifndef SONDE_LINUX_RAW_FORKS_H
#define SONDE_LINUX_RAW_FORKS_H

#include "../core/shared.h"

/* Says that the kernel cannot. Until then, no fork is watched for. */
SONDE_INTERNAL void sonde_raw_forks_expect(void);

/*
 * Puts a tap on the loaded modules' imports of _Fork() and clone(); and of vfork(), if the variable
 * SONDE_VFORK_COPIES says that its child has memory of its own. May call mprotect().
 */
SONDE_INTERNAL void sonde_raw_forks_watch(void);

/* For the taps on syscall(): whether a call with these first arguments is such a fork. */
SONDE_INTERNAL bool sonde_raw_forks_is_one(long number, long flags, long stack);

/* Follows such a fork, in both processes. Returns its result. */
SONDE_INTERNAL long sonde_raw_forks_after(long result);

#endif
