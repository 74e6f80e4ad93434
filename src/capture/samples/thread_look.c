#include "capture/samples/thread_look.h"

#include "capture/procfs.h"
#include "capture/samples/wait_objects.h"
#include "os/files.h"
#include "os/time.h"

#include <gelf.h>
#include <limits.h>
#include <sys/uio.h>
#include <unistd.h>

#define PIECE 4096 /* no page is smaller */
#define COPY_PIECES 16
#define CALL_ARGUMENTS 6

/* A line of /proc/PID/syscall. */
struct blocked_call {
    bool is_in_call;
    uint32_t call;
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t stack_pointer;
    uint64_t pc;
};

/* A read stops at the first piece that fails, so memory may end at any page. Returns the size. */
static size_t read_memory(uint32_t tid, uint64_t address, void *copy, size_t pieces)
{
    struct iovec remote[COPY_PIECES];
    struct iovec local = {copy, pieces * PIECE};

    for (size_t i = 0; i < pieces; i++) {
        remote[i] = (struct iovec){(void *)(uintptr_t)address, PIECE - address % PIECE};
        address += remote[i].iov_len;
    }

    ssize_t size = process_vm_readv((pid_t)tid, &local, 1, remote, pieces, 0);
    return size > 0 ? (size_t)size : 0;
}

/* "NUMBER ARGUMENTS... SP PC", "-1 SP PC" or "running". */
static bool read_call(const struct watched_thread *thread, struct blocked_call *call)
{
    AUTO_FREE char *line = file_first_line("/proc/%u/task/%u/syscall", thread->pid, thread->tid);
    char *next = line;
    long number = line ? strtol(line, &next, 10) : 0;
    if (next == line)
        return false;

    *call = (struct blocked_call){number >= 0, (uint32_t)number};
    for (size_t i = 0; call->is_in_call && i < CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(next, &next, 16);
    call->stack_pointer = strtoull(next, &next, 16);
    call->pc = strtoull(next, &next, 16);
    return call->pc;
}

static void find_object(struct watched_thread *thread, const struct blocked_call *call)
{
    enum wait_object object = wait_object_of(call->call);
    char name[2 * PIECE + 1] = "";

    if (object == OBJECT_FUTEX) {
        thread->cause.futex = call->arguments[0];
    } else if (object == OBJECT_DESCRIPTOR) {
        AUTO_FREE char *link = text_format("/proc/%u/fd/%d", thread->tid, (int)call->arguments[0]);
        if (readlink(link, name, PATH_MAX) < 0)
            return;
    } else if (object != OBJECT_NONE) {
        read_memory(thread->tid, call->arguments[object == OBJECT_SECOND_PATH], name, 2);
    }
    if (*name)
        text_replace(&thread->cause.file, text_copy(name));
}

/* Only these two registers are told, so a frame that needs another ends the stack, and says so. */
static void add_stack(struct watched_thread *thread, const struct blocked_call *call,
                      struct wait_stacks *stacks)
{
    const struct stack_machine *machine = stacks->reader.machine;
    AUTO_FREE uint8_t *copy = memory_resize(NULL, COPY_PIECES, PIECE);
    uint64_t registers[] = {call->stack_pointer, call->pc}; /* perf numbers them in a row */
    struct perf_event_attr event = {.sample_type = PERF_SAMPLE_STACK_USER,
                                    .sample_regs_user = UINT64_C(3) << (machine->pc - 1)};
    struct perf_sample sample = {
        .origin = {thread->pid, thread->tid, PERF_NO_ID, stacks->reader.sideband->time},
        .address = call->pc,
        .chain = bytes_over(NULL, 0),
        .register_abi = PERF_SAMPLE_REGS_ABI_64,
        .registers = bytes_over(registers, sizeof(registers)),
        .stack = bytes_over(copy, read_memory(thread->tid, call->stack_pointer, copy, COPY_PIECES)),
    };

    stacks->reader.marks_lost = true;
    wait_stacks_add_sample(
        stacks,
        &(struct perf_record){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, .attributes = &event},
        &sample, &thread->cause.stack);
    stacks->reader.marks_lost = false;
}

/* A 32-bit program's calls have other numbers, which /proc does not point out. */
static bool is_native(const struct watched_thread *thread, const struct blocked_call *call,
                      struct sideband *sideband)
{
    struct address_space *space = map_get_pointer(&sideband->processes, thread->pid);
    const struct mapped_file *file = space ? sideband_locate(sideband, space, call->pc).file : NULL;

    return call->stack_pointer > UINT32_MAX || (file && file->image && file->image->elf &&
                                                gelf_getclass(file->image->elf) == ELFCLASS64);
}

/* The letter that follows the name, which may hold any text; or 0. */
static char read_state(const struct watched_thread *thread)
{
    AUTO_FREE char *status =
        procfs_read(IGNORED_ERROR, "/proc/%u/task/%u/stat", thread->pid, thread->tid);
    const char *end = status ? strrchr(status, ')') : NULL;

    return end && end[1] ? end[2] : '\0';
}

void thread_look(struct watched_thread *thread, struct wait_stacks *stacks, bool wants_stack)
{
    char state = read_state(thread);
    struct blocked_call call;

    thread->seen_state = state == 'R'                    ? STATE_RUNNING
                         : !state || strchr("ZX", state) ? STATE_NOT_SEEN
                                                         : STATE_BLOCKED;
    thread->cause.flags |= state == 'D' ? WAIT_UNINTERRUPTIBLE : 0;
    if (thread->seen_state == STATE_BLOCKED && read_call(thread, &call) && stacks->reader.machine) {
        bool has_native_call = is_native(thread, &call, stacks->reader.sideband);

        if (call.is_in_call)
            vector_push(&thread->cause.stack,
                        wait_stacks_call(stacks, call.call | (has_native_call ? 0 : CALL_COMPAT)));
        if (call.is_in_call && has_native_call)
            find_object(thread, &call);
        if (wants_stack && has_native_call)
            add_stack(thread, &call, stacks);
    }
    thread->looked_at = time_now();
}
