/* The `syscalls` source: how long each system call takes, timed in the kernel by BPF. */
#ifndef CAPTURE_SYSCALLS_SYSCALLS_H
#define CAPTURE_SYSCALLS_SYSCALLS_H

#include "capture/source.h"

extern const struct source syscalls_source;

/*
 * A capture that gives the events of `inner`, which must have a clock, with system calls as leaves
 * among them. It takes `inner` over, also on failure.
 */
struct capture *syscalls_join(struct capture *inner, const struct capture_plan *plan,
                              struct error *error);

#endif
