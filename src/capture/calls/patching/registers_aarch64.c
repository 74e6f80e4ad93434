#include "capture/calls/patching/registers.h"

#ifdef __aarch64__

#include "instrument/patch/machine.h"
#include "os/files.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define SIZE 4
#define SVC 0xd4000001U
#define NUMBER_REGISTER 8
#define LARGEST_VECTOR_STATE 16384

/* The record of the floating-point registers comes first in the space that is kept for such. */
const struct signal_frame_layout signal_frame_layout = {33, 32, -17, 36, 0x0000021046508001};

/* The line has the call's number, six arguments, the stack pointer and the pc. */
void registers_note_call(pid_t tid, struct thread_registers *registers)
{
    AUTO_FREE char *line = file_first_line("/proc/%d/syscall", tid);
    char *rest;
    if (!line || strtol(line, &rest, 10) < 0 || rest == line)
        return;

    registers->call_argument = strtoull(rest, NULL, 16);
    registers->call_pc = strtoull(strrchr(line, ' '), NULL, 16);
}

bool registers_load(pid_t tid, struct thread_registers *registers)
{
    struct iovec place = {&registers->general, sizeof(registers->general)};
    struct iovec pointer = {&registers->thread_pointer, sizeof(registers->thread_pointer)};

    errno = 0;
    return ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &place) == 0 &&
           place.iov_len == sizeof(registers->general) &&
           ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_TLS, &pointer) == 0;
}

bool registers_store(pid_t tid, const struct thread_registers *registers)
{
    struct iovec place = {(void *)&registers->general, sizeof(registers->general)};
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &place) == 0;
}

uint64_t *registers_pc(struct thread_registers *registers)
{
    return (uint64_t *)&registers->general.pc;
}

uint64_t registers_stack_pointer(const struct thread_registers *registers)
{
    return registers->general.sp;
}

long registers_call_number(const struct thread_registers *registers)
{
    return (long)registers->general.regs[NUMBER_REGISTER];
}

long registers_result(const struct thread_registers *registers)
{
    return (long)registers->general.regs[0];
}

/* The kernel has already set back the calls that it restarts by itself. */
bool registers_undo_interruption(struct thread_registers *registers)
{
    if (registers->general.pc != registers->call_pc || registers_result(registers) != -EINTR ||
        registers_call_number(registers) == SYS_close)
        return false;

    registers->general.regs[0] = registers->call_argument;
    registers->general.pc -= SIZE;
    return true;
}

/* The type of the last branch is left out, for there is no landing instruction at `pc`. */
void registers_set_call(struct thread_registers *registers, uint64_t pc, long number,
                        const uint64_t *arguments)
{
    registers->general.pc = pc;
    registers->general.pstate &= ~(3ULL << 10);
    registers->general.regs[NUMBER_REGISTER] = (uint64_t)number;
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        registers->general.regs[i] = arguments[i];
}

static void put_move(byte_buffer *code, uint32_t number, uint64_t value)
{
    buffer_put_fixed(code, 0xd2800000 | (value & 0xffff) << 5 | number, SIZE);
    for (uint32_t part = 1; part < 4; part++) {
        uint64_t bits = value >> 16 * part & 0xffff;
        if (bits)
            buffer_put_fixed(code, 0xf2800000 | part << 21 | bits << 5 | number, SIZE);
    }
}

/* With no register to spare, the last jump has to be a direct one. */
size_t registers_put_way_back(byte_buffer *code, uint64_t address,
                              const struct thread_registers *registers, uint64_t signal_mask)
{
    struct assembly way = {*code, address};

    buffer_put_fixed(&way.code, SVC, SIZE);
    patch_aarch64.put_jump(&way, address + 2 * (uint64_t)SIZE + sizeof(signal_mask));
    buffer_put_fixed(&way.code, signal_mask, sizeof(signal_mask));
    put_move(&way.code, NUMBER_REGISTER, SYS_rt_sigprocmask);
    put_move(&way.code, 0, SIG_SETMASK);
    put_move(&way.code, 1, address + 2 * (uint64_t)SIZE);
    put_move(&way.code, 2, 0);
    put_move(&way.code, 3, sizeof(signal_mask));
    buffer_put_fixed(&way.code, SVC, SIZE);

    for (uint32_t number = 0; number < CALL_ARGUMENTS; number++)
        put_move(&way.code, number, registers->general.regs[number]);
    put_move(&way.code, NUMBER_REGISTER, registers->general.regs[NUMBER_REGISTER]);
    patch_aarch64.put_jump(&way, registers->general.pc);

    *code = way.code;
    return way.is_out_of_reach ? 0 : SIZE;
}

/* A system call clears all of the scalable vector registers but their first 128 bits. */
void registers_save_vectors(pid_t tid, byte_buffer *saved)
{
    vector_reserve(saved, LARGEST_VECTOR_STATE);

    struct iovec place = {saved->items, LARGEST_VECTOR_STATE};
    saved->count = ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_SVE, &place) == 0 ? place.iov_len : 0;
}

void registers_restore_vectors(pid_t tid, const byte_buffer *saved)
{
    if (saved->count)
        ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SVE,
               &(struct iovec){saved->items, saved->count});
}

#endif
