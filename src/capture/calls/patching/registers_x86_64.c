#include "capture/calls/patching/registers.h"

#ifdef __x86_64__

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* The kernel's own errors, which ask for a call to be made again. */
#define RESTART_FIRST 512
#define RESTART_UNLESS_HANDLED 514
#define RESTART_WHERE_IT_WAS 516

#define CALL_SIZE 2

/* The selectors of user code and of its stack follow the flags. */
const struct signal_frame_layout signal_frame_layout = {16, 15, 32, 18, 0x002b000000000033};

void registers_note_call(pid_t tid, struct thread_registers *registers)
{
    (void)tid;
    (void)registers;
}

bool registers_load(pid_t tid, struct thread_registers *registers)
{
    struct iovec place = {&registers->general, sizeof(registers->general)};

    errno = 0;
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &place) != 0)
        return false;
    registers->thread_pointer = registers->general.fs_base;
    return place.iov_len == sizeof(registers->general);
}

bool registers_store(pid_t tid, const struct thread_registers *registers)
{
    struct iovec place = {(void *)&registers->general, sizeof(registers->general)};
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &place) == 0;
}

uint64_t *registers_pc(struct thread_registers *registers)
{
    return (uint64_t *)&registers->general.rip;
}

uint64_t registers_stack_pointer(const struct thread_registers *registers)
{
    return registers->general.rsp;
}

long registers_call_number(const struct thread_registers *registers)
{
    return (long)registers->general.orig_rax;
}

long registers_result(const struct thread_registers *registers)
{
    return (long)registers->general.rax;
}

/* If a signal has come too, and has a handler, the call still fails. */
bool registers_undo_interruption(struct thread_registers *registers)
{
    long number = registers_call_number(registers);
    if (number < 0 || number == SYS_close || registers_result(registers) != -EINTR)
        return false;

    registers->general.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    return true;
}

void registers_set_call(struct thread_registers *registers, uint64_t pc, long number,
                        const uint64_t *arguments)
{
    struct user_regs_struct *general = &registers->general;

    general->rip = pc;
    general->orig_rax = UINT64_MAX;
    general->rax = (uint64_t)number;
    general->rdi = arguments[0];
    general->rsi = arguments[1];
    general->rdx = arguments[2];
    general->r10 = arguments[3];
    general->r8 = arguments[4];
    general->r9 = arguments[5];
}

enum general_register {
    RAX,
    RCX,
    RDX,
    RSI = 6,
    RDI,
    R8,
    R9,
    R10,
    R11
};

static void put_move(byte_buffer *code, enum general_register number, uint64_t value)
{
    uint8_t move[] = {0x48 | number >> 3, 0xb8 | (number & 7)};

    buffer_put(code, move, sizeof(move));
    buffer_put_fixed(code, value, sizeof(value));
}

/* Neither a move nor a system call changes the flags. */
size_t registers_put_way_back(byte_buffer *code, uint64_t address,
                              const struct thread_registers *registers, uint64_t signal_mask)
{
    static const uint8_t call[CALL_SIZE] = {0x0f, 0x05};
    static const uint8_t call_and_skip[] = {0x0f, 0x05, 0xeb, sizeof(signal_mask)};
    static const uint8_t jump_by_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    struct user_regs_struct own = registers->general;
    long error = -registers_result(registers);

    if (registers_call_number(registers) >= 0 && error >= RESTART_FIRST &&
        error <= RESTART_WHERE_IT_WAS) {
        own.rax = error == RESTART_WHERE_IT_WAS ? SYS_restart_syscall : own.orig_rax;
        own.rip -= CALL_SIZE;
    }

    buffer_put(code, call_and_skip, sizeof(call_and_skip));
    buffer_put_fixed(code, signal_mask, sizeof(signal_mask));
    put_move(code, RAX, SYS_rt_sigprocmask);
    put_move(code, RDI, SIG_SETMASK);
    put_move(code, RSI, address + sizeof(call_and_skip));
    put_move(code, RDX, 0);
    put_move(code, R10, sizeof(signal_mask));
    buffer_put(code, call, sizeof(call));

    const uint64_t values[] = {
        [RAX] = own.rax, [RCX] = own.rcx, [RDX] = own.rdx, [RSI] = own.rsi, [RDI] = own.rdi,
        [R8] = own.r8,   [R9] = own.r9,   [R10] = own.r10, [R11] = own.r11};
    for (enum general_register number = RAX; number <= R11; number++) {
        if (number <= RDX || number >= RSI)
            put_move(code, number, values[number]);
    }
    buffer_put(code, jump_by_next_word, sizeof(jump_by_next_word));
    buffer_put_fixed(code, own.rip, sizeof(own.rip));
    return CALL_SIZE;
}

void registers_save_vectors(pid_t tid, byte_buffer *saved)
{
    (void)tid;
    (void)saved;
}

void registers_restore_vectors(pid_t tid, const byte_buffer *saved)
{
    (void)tid;
    (void)saved;
}

#endif
