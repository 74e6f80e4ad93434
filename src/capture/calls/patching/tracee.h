/*
 * A process whose threads are all stopped under ptrace, for a moment. Whenever the recorder may
 * die, the kernel lets them go on, and no signal is lost.
 */
#ifndef CAPTURE_CALLS_PATCHING_TRACEE_H
#define CAPTURE_CALLS_PATCHING_TRACEE_H

#include "capture/calls/patching/registers.h"

struct stopped_thread {
    pid_t tid;
    struct thread_registers registers;
};

struct tracee {
    pid_t pid;
    VECTOR(struct stopped_thread) threads; /* never empty */
    bool is_overdue;                       /* the work has been tried in vain for a second */
    int memory; /* writes to it go through any protection, and leave that as it is */
};

/* For /proc. The first thread may have ended. */
static inline pid_t tracee_living_id(const struct tracee *tracee)
{
    return tracee->threads.items[0].tid;
}

struct tracee_visit {
    pid_t pid;

    /* With ERROR_BUSY, it is tried again a moment later. */
    bool (*work)(struct tracee *tracee, void *context, struct error *error);
    void *context;

    uint64_t longest_pause; /* it is raised to that of each try */
    pid_t only_thread;      /* if not 0, the others run on */
};

/* Stops the process, does the work, and lets it go on. ERROR_NOT_FOUND says that it has ended. */
bool tracee_visit(struct tracee_visit *visit, struct error *error);

/*
 * For a static program, which no loader can stop for us. The first is for a child that is held
 * before its exec. The second follows its release, on the same thread and before any wait for
 * children, and does the work as soon as the C library has set the thread up.
 */
bool tracee_await_exec(pid_t pid, struct error *error);
bool tracee_visit_after_exec(struct tracee_visit *visit, struct error *error);

enum tracee_stop {
    STOP_GONE,
    STOP_LATE, /* it is still running, or asleep in the kernel */
    STOP_EVENT,
    STOP_AT_CALL,
    STOP_FOR_SIGNAL,
};

/* Waits for a thread that has been let run. `signal` is set for the last kind of stop. */
enum tracee_stop tracee_wait(pid_t tid, int *signal);

/* Brings a stopped thread to a stop of the kind that a visit starts with. */
bool tracee_interrupt(pid_t tid);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size);

#endif
