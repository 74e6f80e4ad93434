/* A stopped thread's registers, and all else about stopping one that differs between processors. */
#ifndef CAPTURE_CALLS_PATCHING_REGISTERS_H
#define CAPTURE_CALLS_PATCHING_REGISTERS_H

#include "base/bytes.h"

#include <sys/types.h>
#include <sys/user.h>

#define CALL_ARGUMENTS 6

struct thread_registers {
    struct user_regs_struct general;
    uint64_t thread_pointer;

    /* On AArch64, where a stop loses it: the first argument of a system call, and where it was. */
    uint64_t call_argument;
    uint64_t call_pc;
};

/* Before the thread is stopped. */
void registers_note_call(pid_t tid, struct thread_registers *registers);

/* Both return false with errno set. */
bool registers_load(pid_t tid, struct thread_registers *registers);
bool registers_store(pid_t tid, const struct thread_registers *registers);

uint64_t *registers_pc(struct thread_registers *registers);
uint64_t registers_stack_pointer(const struct thread_registers *registers);
long registers_call_number(const struct thread_registers *registers);
long registers_result(const struct thread_registers *registers);

/* A stop makes some calls fail with EINTR, as epoll_wait does. Returns whether it mended one. */
bool registers_undo_interruption(struct thread_registers *registers);

/* Sets them to make a system call at `pc`. */
void registers_set_call(struct thread_registers *registers, uint64_t pc, long number,
                        const uint64_t *arguments);

/*
 * Code for `address` that makes a system call, and then takes the thread back to these registers
 * and this signal mask, with no help. Returns the size of its first instruction; 0 if it is too
 * far.
 */
size_t registers_put_way_back(byte_buffer *code, uint64_t address,
                              const struct thread_registers *registers, uint64_t signal_mask);

/* What a system call would lose of the vector registers, to be put back afterwards. */
void registers_save_vectors(pid_t tid, byte_buffer *saved);
void registers_restore_vectors(pid_t tid, const byte_buffer *saved);

/* In words from the start of a signal frame's context. */
struct signal_frame_layout {
    size_t pc;
    size_t stack_pointer;
    ptrdiff_t mask; /* of the signals that were blocked before */
    size_t mark;    /* a later word, by which a frame is known */
    uint64_t mark_bits;
};

extern const struct signal_frame_layout signal_frame_layout;

#endif
