/* The BPF programs, from outside: which tasks they follow, and what they have seen. */
#ifndef CAPTURE_SYSCALLS_BPF_TRACER_H
#define CAPTURE_SYSCALLS_BPF_TRACER_H

#include "base/vector.h"
#include "capture/syscalls/bpf/layout.h"

#include <sys/types.h>

struct bpf_tracer;

/* Nanoseconds that tracing adds to a call; 0 if that could not be measured. */
struct bpf_tracer_cost {
    double inside; /* the duration that is measured */
    double outside;
};

/*
 * Loads, attaches and calibrates. `ring_size` is a power of two, and a page at least. A failure
 * says what the machine lacks.
 */
struct bpf_tracer *bpf_tracer_open(const struct tracer_settings *settings, uint64_t ring_size,
                                   struct error *error);
void bpf_tracer_close(struct bpf_tracer *tracer);

struct bpf_tracer_cost bpf_tracer_cost(const struct bpf_tracer *tracer);

/* The present moment on the clock of the records. */
uint64_t bpf_tracer_now(const struct bpf_tracer *tracer);

/* Follows a child that is held before its exec, and all that it will start. */
bool bpf_tracer_follow_child(struct bpf_tracer *tracer, pid_t pid, enum task_stage stage,
                             struct error *error);

/* Follows a running process, its threads and its descendants, present and future. */
bool bpf_tracer_follow_process(struct bpf_tracer *tracer, pid_t pid, struct error *error);

/*
 * Follows every task of the settings' scope from its next call on, but for this process and those
 * outside its PID namespace. `cgroup` is a descriptor, or -1 for the machine.
 */
bool bpf_tracer_follow_scope(struct bpf_tracer *tracer, int cgroup, struct error *error);

/* This looks at every task on the machine. */
bool bpf_tracer_follows_anyone(struct bpf_tracer *tracer);

/* Likewise, and has a record sent for each call that is under way. Only if it keeps events. */
void bpf_tracer_peek(struct bpf_tracer *tracer);

/* A call counts if it begins while the tracer is not paused. */
void bpf_tracer_pause(struct bpf_tracer *tracer, bool paused);

/* While it is detached, system calls take the kernel's fast path again. */
bool bpf_tracer_attach(struct bpf_tracer *tracer, struct error *error);
void bpf_tracer_detach(struct bpf_tracer *tracer);

/* Detaches for good, and counts the calls that are still under way. */
void bpf_tracer_finish(struct bpf_tracer *tracer);

/* Hands over waiting records, some thousands at most. Returns whether there may be more. */
bool bpf_tracer_take_records(struct bpf_tracer *tracer,
                             void (*take)(void *context, const struct record *record),
                             void *context);

typedef VECTOR(struct latency_cell) latency_cell_list;

/*
 * Appends the totals since the last time. Unless `is_still` promises that no followed task is
 * running, this waits some milliseconds for the kernel to finish with them.
 */
void bpf_tracer_take_cells(struct bpf_tracer *tracer, bool is_still, latency_cell_list *cells);

/* Whether the cells should be taken soon. */
bool bpf_tracer_is_filling(const struct bpf_tracer *tracer);

/* Since the last time. `skipped` is how often the kernel did not run a program, for any task. */
struct tracer_losses bpf_tracer_take_losses(struct bpf_tracer *tracer, uint64_t *skipped);

static inline uint64_t cell_calls(const struct latency_cell *cell)
{
    uint64_t calls = 0;

    for (size_t i = 0; i < CELL_BUCKETS; i++)
        calls += cell->counts[i];
    return calls;
}

#endif
