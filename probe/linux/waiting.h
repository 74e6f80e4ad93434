/*
 * Every wait of the Linux probe. Each is bounded, and none makes a system call without leave.
 *
 * A thread gets leave by asking the recorder, which looks in /proc for a seccomp filter. Between
 * the question and the call it runs none of the program's code, so the answer still holds. It spins
 * until the answer comes, and thousands that spin would starve the recorder. So in a crowd of
 * waiters a thread does without an answer, if the recorder has seen no filter and filters.h has
 * seen none coming. Otherwise it asks; or, if the crowd is a throng, it drops its events.
 */
#ifndef SONDE_LINUX_WAITING_H
#define SONDE_LINUX_WAITING_H

#include "../core/probe.h"

/* Times a spin, so that its bound is the same on any processor. Needs leave. */
SONDE_INTERNAL void sonde_waiting_calibrate(void);

/* The port's wait(). */
SONDE_INTERNAL bool sonde_waiting_for_goal(struct sonde_wait *wait);

enum sonde_patience {
    SONDE_BRIEFLY,
    SONDE_PATIENTLY, /* unless the recording drops events rather than wait */
};

/* Whether this thread may make system calls, until it returns to the program. */
SONDE_INTERNAL bool sonde_waiting_for_leave(enum sonde_patience patience);

/* Takes a lock for rare, short work. False if its holder does not let go, as after a longjmp. */
SONDE_INTERNAL bool sonde_waiting_lock(sonde_flag *lock);

SONDE_INLINE void sonde_waiting_unlock(sonde_flag *lock)
{
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

#endif
