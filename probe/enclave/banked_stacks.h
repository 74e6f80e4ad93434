/*
 * A Cortex-M has two stack pointers. Thread code may run on the process stack, and handlers always
 * run on the main one, which may lie above it. Both the probe and the recorder take an event above
 * a frame for that frame's end, so a handler is said to be at the process stack's pointer.
 */
#ifndef SONDE_ENCLAVE_BANKED_STACKS_H
#define SONDE_ENCLAVE_BANKED_STACKS_H

#include "../core/thread.h"

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define SONDE_HAS_BANKED_STACKS 1

SONDE_INTERNAL void sonde_banked_start(void);

/* Returns the thread that an event belongs to, and changes its position to the one to record. */
SONDE_INTERNAL struct sonde_thread *sonde_banked_place(struct sonde_thread *thread, unsigned kind,
                                                       uintptr_t *position);

#else
#define SONDE_HAS_BANKED_STACKS 0
#define sonde_banked_start() ((void)0)
#define sonde_banked_place(thread, kind, position) (thread)
#endif

#endif
