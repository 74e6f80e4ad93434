#include "capture/calls/patching/thread_key.h"

#include "capture/procfs.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#define FURTHEST 4096

/* That of musl, which does not tell the kernel. glibc's depends on its version. */
#ifdef __x86_64__
#define MUSL_OFFSET 48
#else
#define MUSL_OFFSET (-168)
#endif

static bool holds_id(const struct tracee *tracee, const struct stopped_thread *thread,
                     int64_t offset)
{
    struct task_status status;
    pid_t id;

    return procfs_read_status(thread->tid, &status) &&
           tracee_read(tracee, thread->registers.thread_pointer + (uint64_t)offset, &id,
                       sizeof(id)) &&
           id == (status.own_thread ? status.own_thread : thread->tid);
}

/* The kernel writes its answer to memory, and the stack below any red zone is free. */
static int64_t ask_kernel(struct remote_caller *caller)
{
    const struct thread_registers *registers = &caller->thread->registers;
    uint64_t place = (registers_stack_pointer(registers) - 256) & ~(uint64_t)7;
    uint64_t address;

    if (remote_call(caller, SYS_prctl, PR_GET_TID_ADDRESS, place) != 0 ||
        !tracee_read(caller->tracee, place, &address, sizeof(address)))
        return FURTHEST;
    return (int64_t)(address - registers->thread_pointer);
}

/* Returns false unless exactly one word near the thread pointer holds the id. */
static bool search(const struct tracee *tracee, const struct stopped_thread *thread,
                   int64_t *offset)
{
    struct task_status status;
    size_t found = 0;

    procfs_read_status(thread->tid, &status);
    for (int64_t place = -FURTHEST / 2; place < FURTHEST / 2; place += sizeof(pid_t)) {
        pid_t id;
        if (tracee_read(tracee, thread->registers.thread_pointer + (uint64_t)place, &id,
                        sizeof(id)) &&
            id == status.own_thread) {
            *offset = place;
            found++;
        }
    }
    return found == 1;
}

bool thread_key_find(struct remote_caller *caller, int64_t *offset, struct error *error)
{
    const struct tracee *tracee = caller->tracee;
    const struct stopped_thread *asked = caller->thread;

    *offset = ask_kernel(caller);
    if (*offset <= -FURTHEST || *offset >= FURTHEST)
        *offset = MUSL_OFFSET;

    /* A thread that shares another's pointer would share its state too. */
    bool ok = holds_id(tracee, asked, *offset) || search(tracee, asked, offset);
    vector_each(thread, &tracee->threads)
        ok = ok && holds_id(tracee, thread, *offset);
    if (ok)
        return true;

    error_set(error, ERROR_UNSUPPORTED,
              "process %d has a thread that neither glibc nor musl set up", tracee->pid);
    return error_advise(error, "sample it, with `sonde record samples`");
}
