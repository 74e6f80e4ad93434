/* The `syscalls` source: how long each system call takes, timed in the kernel by BPF. */
#ifndef CAPTURE_SYSCALLS_SYSCALLS_H
#define CAPTURE_SYSCALLS_SYSCALLS_H

#include "capture/source.h"

extern const struct source syscalls_source;

#endif
