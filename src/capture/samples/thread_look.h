/*
 * Asks /proc what a thread is doing. That is all there is to go by for a wait that began before the
 * recording did, and for any wait where there is no BPF. The thread is not stopped or disturbed.
 */
#ifndef CAPTURE_SAMPLES_THREAD_LOOK_H
#define CAPTURE_SAMPLES_THREAD_LOOK_H

#include "capture/samples/thread_states.h"
#include "capture/samples/wait_stacks.h"

/* Sets `looked_at`, `seen_state` and as much of the cause as this user may read. */
void thread_look(struct watched_thread *thread, struct wait_stacks *stacks, bool wants_stack);

#endif
