/* What the uprobes' BPF program and the recorder share. */
#ifndef CAPTURE_CALLS_PATCHING_BPF_LAYOUT_H
#define CAPTURE_CALLS_PATCHING_BPF_LAYOUT_H

#include <stdint.h>

/* A uprobe's cookie has its process's pid namespace above these, and its function's code below. */
#define TRAP_ENTERS (1U << 30)
#define TRAP_LEAVES (1U << 31)

struct trap_event {
    uint64_t time;
    uint64_t position;
    uint64_t cookie;
    uint32_t tid; /* these two as the process knows them */
    uint32_t pid;
};

#endif
