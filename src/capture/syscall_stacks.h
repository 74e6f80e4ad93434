/*
 * The stacks with which threads entered system calls. The source that can unwind leaves them here,
 * and the one that times the calls takes them. Times are CLOCK_MONOTONIC's.
 */
#ifndef CAPTURE_SYSCALL_STACKS_H
#define CAPTURE_SYSCALL_STACKS_H

#include "base/map.h"

/* All zero is an empty one, which nobody fills. */
struct syscall_stacks {
    bool is_filled;
    uint64_t known_until; /* all stacks up to this time have been added */
    uint32_t unknown;     /* the function that stands for a stack that is missing */
    struct map threads;   /* by thread id */
};

/* A stack is innermost first. */
void syscall_stacks_add(struct syscall_stacks *stacks, uint32_t tid, uint64_t time,
                        const id_list *stack);

/* Sets the last stack from between the thread's previous call and this one's start. */
void syscall_stacks_take(struct syscall_stacks *stacks, uint32_t tid, uint64_t previous,
                         uint64_t start, id_list *stack);

/* For a thread that has ended. Stacks that are left are of a later one with its id, and stay. */
void syscall_stacks_forget(struct syscall_stacks *stacks, uint32_t tid);
void syscall_stacks_free(struct syscall_stacks *stacks);

#endif
