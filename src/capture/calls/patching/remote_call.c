#include "capture/calls/patching/remote_call.h"

#include "capture/procfs.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define ROOM 256
#define MOST_SEGMENTS 32
#define LARGEST_ERROR 4095
#define GET_RSEQ_CONFIGURATION 0x420f

/* The name comes last, so it also marks what a recorder that died has left. */
#define NAME_OFFSET (ROOM - sizeof(SONDE_AREA_NAME))

bool remote_has_own_filter(pid_t tid)
{
    struct task_status own;
    struct task_status theirs;

    procfs_read_status(getpid(), &own);
    procfs_read_status(tid, &theirs);
    return theirs.filters && theirs.filters != own.filters;
}

/* Whether the mapping goes on for long enough after its segment, by the binary's own header. */
static bool has_unused_end(const struct remote_caller *caller, const struct mapped_range *code)
{
    const struct mapped_range *first = code;
    while (first->offset && first > caller->map->ranges.items && first[-1].inode == code->inode)
        first--;

    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (first->offset || !tracee_read(caller->tracee, first->start, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !tracee_read(caller->tracee, first->start + header.e_phoff, segments,
                     header.e_phnum * sizeof(*segments)))
        return false;

    uint64_t end = code->offset + (code->end - code->start);
    for (size_t i = 0; i < header.e_phnum; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_offset < end &&
            segment->p_offset + segment->p_memsz > code->offset)
            return segment->p_offset + segment->p_memsz + ROOM <= end;
    }
    return false;
}

/* The kernel would do this as the thread went on, but it forgets once the thread has run elsewhere.
 */
static void abort_restartable_sequence(const struct tracee *tracee, struct stopped_thread *thread)
{
    uint64_t configuration[3] = {0};
    uint64_t area[2] = {0};
    struct {
        uint64_t version_and_flags, start, size, abort;
    } sequence;
    uint64_t *pc = registers_pc(&thread->registers);

    if (ptrace(GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration), configuration) > 0 &&
        configuration[0] && tracee_read(tracee, configuration[0], area, sizeof(area)) && area[1] &&
        tracee_read(tracee, area[1], &sequence, sizeof(sequence)) &&
        *pc - sequence.start < sequence.size)
        *pc = sequence.abort;
}

static bool is_anyone_at(const struct tracee *tracee, uint64_t address)
{
    vector_each(thread, &tracee->threads) {
        if (*registers_pc(&thread->registers) - address < ROOM)
            return true;
    }
    return false;
}

/* From the moment that its pc is in the new code, the thread can do without us. */
static bool divert(struct remote_caller *caller, struct stopped_thread *thread, uint64_t address)
{
    static const uint64_t everything = UINT64_MAX;
    AUTO_FREE byte_buffer code = {0};
    size_t call_size =
        registers_put_way_back(&code, address, &thread->registers, caller->signal_mask);

    vector_reach(&code, ROOM - 1);
    vector_reach(&caller->covered, ROOM - 1);
    memcpy(code.items + NAME_OFFSET, SONDE_AREA_NAME, sizeof(SONDE_AREA_NAME));
    if (!call_size || !tracee_read(caller->tracee, address, caller->covered.items, ROOM))
        return false;
    if (memcmp(caller->covered.items + NAME_OFFSET, SONDE_AREA_NAME, sizeof(SONDE_AREA_NAME)) == 0)
        memset(caller->covered.items, 0, ROOM);

    struct thread_registers diverted = thread->registers;
    registers_set_call(&diverted, address + call_size, 0, (const uint64_t[CALL_ARGUMENTS]){0});
    registers_save_vectors(thread->tid, &caller->vectors);
    if (!tracee_write(caller->tracee, address, code.items, ROOM) ||
        !registers_store(thread->tid, &diverted))
        return false;

    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(everything), &everything);
    caller->thread = thread;
    caller->code = address;
    caller->name = address + NAME_OFFSET;
    return true;
}

static bool may_call(pid_t tid)
{
    return !remote_has_own_filter(tid) ||
           ptrace(PTRACE_SETOPTIONS, tid, NULL,
                  (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP)) == 0;
}

bool remote_caller_begin(struct remote_caller *caller, struct error *error)
{
    struct tracee *tracee = caller->tracee;
    bool is_allowed = false;

    vector_each(thread, &tracee->threads) {
        if (caller->thread)
            return true;
        if (!may_call(thread->tid) ||
            ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(uint64_t), &caller->signal_mask) != 0)
            continue;

        is_allowed = true;
        abort_restartable_sequence(tracee, thread);
        vector_each(range, &caller->map->ranges) {
            if (!memory_map_is_binary(range) || !has_unused_end(caller, range))
                continue;
            if (is_anyone_at(tracee, range->end - ROOM))
                return error_set(error, ERROR_BUSY, "another recorder is attaching to process %d",
                                 tracee->pid);
            if (divert(caller, thread, range->end - ROOM))
                return true;
        }
    }

    if (is_allowed)
        return error_set(error, ERROR_BUSY, "process %d has no unused room in its code",
                         tracee->pid);
    error_set(error, ERROR_PERMISSION,
              "process %d has a seccomp filter, which might kill it for mapping the probe",
              tracee->pid);
    return error_advise(error,
                        "run as root, outside any container, to suspend the filter for that");
}

/* Only a signal that cannot be blocked gets in between. */
static bool run_to_call(pid_t tid)
{
    int signal = 0;
    enum tracee_stop stop;

    do {
        if (ptrace(PTRACE_SYSCALL, tid, NULL, (long)signal) != 0)
            return false;
        while ((stop = tracee_wait(tid, &signal)) == STOP_LATE && procfs_thread_is_alive(tid))
            continue;
    } while (stop == STOP_EVENT || stop == STOP_FOR_SIGNAL);
    return stop == STOP_AT_CALL;
}

long remote_call_with(struct remote_caller *caller, long number, const uint64_t *arguments)
{
    pid_t tid = caller->thread->tid;
    struct thread_registers registers = caller->thread->registers;

    registers_set_call(&registers, caller->code, number, arguments);
    bool has_entered = registers_store(tid, &registers) && run_to_call(tid);
    if (!has_entered || !run_to_call(tid) || !registers_load(tid, &registers)) {
        errno = ESRCH;
        return -1;
    }

    long result = registers_result(&registers);
    if (result >= 0 || result < -LARGEST_ERROR)
        return result;
    errno = (int)-result;
    return -1;
}

/* The kernel restarts a system call that the visit interrupted only from the first kind of stop. */
void remote_caller_end(struct remote_caller *caller)
{
    const struct stopped_thread *thread = caller->thread;

    if (thread && tracee_interrupt(thread->tid)) {
        registers_restore_vectors(thread->tid, &caller->vectors);
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t), &caller->signal_mask);
        if (registers_store(thread->tid, &thread->registers))
            tracee_write(caller->tracee, caller->code, caller->covered.items, ROOM);
    }
    vector_free(&caller->vectors);
    vector_free(&caller->covered);
    caller->thread = NULL;
}
