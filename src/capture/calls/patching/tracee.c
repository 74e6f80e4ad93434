#include "capture/calls/patching/tracee.h"

#include "capture/procfs.h"
#include "os/files.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread that waits for a disk, or for a child of vfork, does not stop until that is over. */
#define LONGEST_WAIT (SECOND / 2)
#define SHORTEST_NAP (5 * MICROSECOND)
#define LONGEST_TRYING (5 * SECOND)
#define LONGEST_REST (100 * MILLISECOND)

#define SIGNAL_OF_CALL (SIGTRAP | 0x80)

/* Of a static program's start-up, before and after it tells the kernel where its id is. */
#define MOST_EARLY_STOPS 128
#define STEPS_TO_STORE_ID 24

static void rest(uint64_t time)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)time}, NULL);
}

/* Taking the report would make the kernel forget the signal, should the recorder die next. */
enum tracee_stop tracee_wait(pid_t tid, int *signal)
{
    uint64_t start = time_now();
    siginfo_t info = {0};

    while (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0) {
        uint64_t waited = time_now() - start;
        if (info.si_pid && info.si_code != CLD_TRAPPED)
            break;
        if (info.si_pid) {
            *signal = info.si_status >> 8 || info.si_status == SIGNAL_OF_CALL ? 0 : info.si_status;
            return *signal ? STOP_FOR_SIGNAL : info.si_status >> 8 ? STOP_EVENT : STOP_AT_CALL;
        }
        if (waited > LONGEST_WAIT)
            return STOP_LATE;
        rest(MAX(SHORTEST_NAP, waited / 8));
    }
    return STOP_GONE;
}

/* A signal that comes first is delivered, and the thread then stops at the start of its handler. */
static enum tracee_stop await_event(pid_t tid)
{
    int signal = 0;
    enum tracee_stop stop;

    while ((stop = tracee_wait(tid, &signal)) > STOP_EVENT) {
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        ptrace(PTRACE_CONT, tid, NULL, (long)signal);
    }
    return stop;
}

bool tracee_interrupt(pid_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           ptrace(PTRACE_CONT, tid, NULL, NULL) == 0 && await_event(tid) == STOP_EVENT;
}

static bool explain_refusal(pid_t pid, pid_t tid, struct error *error)
{
    long policy = procfs_kernel_setting("yama/ptrace_scope", 0);
    struct task_status status;

    procfs_read_status(tid, &status);
    if (status.tracer) {
        error_set(error, ERROR_BUSY, "process %d is being traced already, by %d", pid,
                  procfs_process_of(status.tracer));
        return error_advise(error, "detach that debugger or tracer first");
    }

    error_set(error, ERROR_PERMISSION, "this user may not attach to process %d", pid);
    if (policy >= 3)
        return error_advise(error, "kernel.yama.ptrace_scope is 3, which forbids it until the next "
                                   "boot; build the program with `sonde cc`");
    if (geteuid() != 0 && status.user != geteuid())
        return error_advise(error, "it is another user's, so run as root");
    if (geteuid() != 0 && policy)
        return error_advise(error,
                            "kernel.yama.ptrace_scope is %ld; run as root, or set that to 0%s",
                            policy, policy == 1 ? ", or let sonde start the program" : "");
    return error_advise(error,
                        "ptrace needs CAP_SYS_PTRACE if the process has changed its user or "
                        "is not dumpable; run as root, and in a container add that capability");
}

static bool is_listed(const id_list *sorted, uint32_t id)
{
    size_t place = vector_count_leading(each, sorted, *each < id);
    return place < sorted->count && sorted->items[place] == id;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Returns false if it cannot be stopped. One that has ended is left out. */
static bool collect(struct tracee *tracee, struct stopped_thread *thread, struct error *error)
{
    enum tracee_stop stop = await_event(thread->tid);
    if (stop == STOP_GONE || (stop == STOP_LATE && !procfs_thread_is_alive(thread->tid)))
        return true;
    if (stop == STOP_LATE) {
        error_set(error, ERROR_BUSY, "thread %d does not stop", thread->tid);
        return error_advise(error, "it is frozen, or waits in the kernel; try again later");
    }

    if (!registers_load(thread->tid, &thread->registers))
        return errno == ESRCH ||
               error_set(error, ERROR_UNSUPPORTED, "process %d is not a 64-bit one", tracee->pid);
    if (registers_undo_interruption(&thread->registers))
        registers_store(thread->tid, &thread->registers);

    /* The kernel's workers for io_uring run no code of the program's. */
    if (registers_stack_pointer(&thread->registers))
        vector_push(&tracee->threads, *thread);
    else
        ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
    return true;
}

/* A thread that still runs can start another, so this goes on until none is new. */
static bool stop_threads(struct tracee *tracee, pid_t only, struct error *error)
{
    AUTO_FREE id_list known = {0};
    AUTO_FREE VECTOR(struct stopped_thread) fresh = {0};
    bool ok = true;

    do {
        AUTO_FREE id_list threads = procfs_threads_of(tracee->pid);

        fresh.count = 0;
        vector_each(tid, &threads) {
            struct stopped_thread thread = {(pid_t)*tid};
            if (!ok || is_listed(&known, *tid) || (only && thread.tid != only))
                continue;

            registers_note_call(thread.tid, &thread.registers);
            if (ptrace(PTRACE_SEIZE, thread.tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0 &&
                ptrace(PTRACE_INTERRUPT, thread.tid, NULL, NULL) == 0)
                vector_push(&fresh, thread);
            else if (procfs_thread_is_alive(thread.tid))
                ok = explain_refusal(tracee->pid, thread.tid, error);
        }

        vector_each(thread, &fresh) {
            ok = collect(tracee, thread, ok ? error : IGNORED_ERROR) && ok;
            vector_push(&known, (uint32_t)thread->tid);
        }
        vector_sort(&known, compare_ids);
    } while (ok && fresh.count);
    return ok;
}

static bool work_and_release(struct tracee_visit *visit, struct tracee *tracee, bool ok,
                             struct error *error)
{
    if (ok && !tracee->threads.count) {
        ok = error_set(error, ERROR_NOT_FOUND, "process %d has ended", tracee->pid);
    } else if (ok) {
        AUTO_FREE char *path = text_format("/proc/%d/mem", tracee_living_id(tracee));
        AUTO_CLOSE int memory = tracee->memory = open(path, O_RDWR | O_CLOEXEC);

        ok = memory >= 0 ? visit->work(tracee, visit->context, error)
                         : error_set_system(error, "cannot open %s", path);
        if (!ok && !procfs_thread_is_alive(tracee_living_id(tracee)))
            error_set(error, ERROR_NOT_FOUND, "process %d has ended", tracee->pid);
    }

    vector_each(thread, &tracee->threads)
        ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
    vector_free(&tracee->threads);
    return ok;
}

struct visit_try {
    struct tracee_visit *visit;
    struct error *error;
    bool is_overdue;
    bool ok;
};

/* This has a thread of its own, for only its end lets go of a thread that has not stopped. */
static void *try_visit(void *argument)
{
    struct visit_try *try = argument;
    struct tracee tracee = {try->visit->pid, .is_overdue = try->is_overdue};
    uint64_t start = time_now();

    prctl(PR_SET_TIMERSLACK, 1);
    try->ok =
        work_and_release(try->visit, &tracee,
                         stop_threads(&tracee, try->visit->only_thread, try->error), try->error);
    try->visit->longest_pause = MAX(try->visit->longest_pause, time_now() - start);
    return NULL;
}

bool tracee_visit(struct tracee_visit *visit, struct error *error)
{
    struct visit_try try = {visit, error};
    uint64_t deadline = time_now() + LONGEST_TRYING;

    for (uint64_t pause = MILLISECOND;; pause = MIN(2 * pause, LONGEST_REST)) {
        pthread_t thread;
        errno = pthread_create(&thread, NULL, try_visit, &try);
        if (errno)
            return error_set_system(error, "cannot start a thread");

        pthread_join(thread, NULL);
        if (try.ok || error->code != ERROR_BUSY || time_now() > deadline)
            return try.ok;
        try.is_overdue = time_now() > deadline - LONGEST_TRYING + SECOND;
        rest(pause);
    }
}

bool tracee_await_exec(pid_t pid, struct error *error)
{
    return ptrace(PTRACE_SEIZE, pid, NULL, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) ==
               0 ||
           explain_refusal(pid, pid, error);
}

/* Both glibc and musl store the id that set_tid_address() returns within a few instructions. */
static void run_until_set_up(pid_t pid)
{
    struct thread_registers registers;
    int signal = 0;
    int stops_at_call = 0;

    for (int i = 0; i < MOST_EARLY_STOPS && stops_at_call < 2; i++) {
        enum tracee_stop stop = tracee_wait(pid, &signal);
        if (stop < STOP_EVENT)
            return;

        stops_at_call += stop == STOP_AT_CALL && registers_load(pid, &registers) &&
                         registers_call_number(&registers) == SYS_set_tid_address;
        if (stops_at_call < 2)
            ptrace(PTRACE_SYSCALL, pid, NULL, (long)signal);
    }

    for (int i = 0; stops_at_call == 2 && i < STEPS_TO_STORE_ID; i++) {
        ptrace(PTRACE_SINGLESTEP, pid, NULL, signal == SIGTRAP ? 0L : (long)signal);
        tracee_wait(pid, &signal);
    }
}

bool tracee_visit_after_exec(struct tracee_visit *visit, struct error *error)
{
    struct tracee tracee = {visit->pid};
    struct stopped_thread thread = {visit->pid};

    run_until_set_up(visit->pid);
    ptrace(PTRACE_INTERRUPT, visit->pid, NULL, NULL);
    ptrace(PTRACE_CONT, visit->pid, NULL, NULL);
    return work_and_release(visit, &tracee, collect(&tracee, &thread, error), error);
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size)
{
    return file_read_at(tracee->memory, data, size, address) == (ssize_t)size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size)
{
    return pwrite(tracee->memory, data, size, (off_t)address) == (ssize_t)size;
}
