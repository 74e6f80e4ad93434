/*
 * The hooks that trampolines call on x86-64. They keep every register and flag, since a caller may
 * know more of its callee than the calling convention says. A trampoline does this:
 *
 *     lea -128(%rsp), %rsp
 *     push $word
 *     call hook
 */
#include "agent.h"

#include "../hooks/x86_64.inc"

#define WORD 8(%rsp)
#define TAKEN (8 + SONDE_RED_ZONE)
#define POSITION (8 + TAKEN)(%rsp)

    .text

.macro FUNCTION name
    .p2align 6
    .globl \name
    .type \name, @function
\name:
    endbr64
.endm

/* Far cheaper than popfq. The sum overflows if %al is 1. */
.macro RESTORE
    mov -40(%rsp), %eax
    add $0x7f, %al
    sahf
    mov -8(%rsp), %rax
    mov -16(%rsp), %rdx
    mov -24(%rsp), %rsi
    mov -32(%rsp), %rdi
.endm

FUNCTION sonde_agent_event
    mov %rax, -8(%rsp)
    mov %rdx, -16(%rsp)
    mov %rsi, -24(%rsp)
    mov %rdi, -32(%rsp)
    lahf
    seto %al
    mov %eax, -40(%rsp)

    mov sonde_agent_settings + SETTINGS_KEY_OFFSET(%rip), %rax
    mov %fs:(%rax), %eax
    mov %eax, %edx
    and $(SONDE_AGENT_CACHE_SIZE - 1), %edx
    lea sonde_agent_wiped + WIPED_CACHE(%rip), %rsi
    mov (%rsi, %rdx, 8), %rsi
    test %rsi, %rsi
    jz .Lslow
    cmp %rax, THREAD_KEY(%rsi)
    jne .Lslow

    mov WORD, %edi
    cmpl $GATE_MODE_SLOW, sonde_agent_wiped + WIPED_GATE + GATE_MODE(%rip)
    je .Lcount

    /* As in hooks/x86_64.S, a signal handler's events wait while `busy` is set. */
    cmpq $0, THREAD_BUSY(%rsi)
    jne .Lslow
    lea POSITION, %rax
    mov %rax, THREAD_BUSY(%rsi)
    STORE POSITION, .Lunguard, addq $8
    prefetchw PREFETCH_DISTANCE(%rdx)
    movq $0, THREAD_BUSY(%rsi)
    cmpq $0, THREAD_LIMIT(%rsi)
    je .Linterrupted
.Ldone:
    RESTORE
    ret $TAKEN

.Lcount:
    mov %edi, %eax
    and $((1 << SONDE_CODE_BITS) - 1), %eax
    shr $SONDE_FUNCTION_SHIFT, %eax
    cmp $MOST_QUICKLY_COUNTED, %eax
    jae .Lslow
    lea sonde_agent_counters(%rip), %rdx
    movzwl (%rdx, %rax, 2), %edx
    test %edx, %edx
    jz .Lslow
    test $(SONDE_LEAVE << SONDE_KIND_SHIFT), %edi
    jnz .Ldone

    /* The carry shows that the thread's counters are current: see sonde_counters_are_current(). */
    mov sonde_agent_wiped + WIPED_EPOCH(%rip), %rax
    add THREAD_MARK(%rsi), %rax
    jnc .Lslow
    mov THREAD_TOTALS(%rsi), %rax
    incq -8(%rax, %rdx, 8)
    RESTORE
    ret $TAKEN

.Linterrupted:
    movl $SONDE_WORD_FLUSH, WORD
.Lunguard:
    movq $0, THREAD_BUSY(%rsi)
.Lslow:
    RESTORE
    jmp sonde_agent_tap
    .size sonde_agent_event, . - sonde_agent_event

/* `move` is given each register that C may change, and its place. */
.macro EACH_REGISTER move
    \move %rdi, 0
    \move %rsi, 8
    \move %rdx, 16
    \move %rcx, 24
    \move %r8, 32
    \move %r9, 40
    \move %r10, 48
    \move %r11, 56
    \move %rax, REGISTERS_RESULTS
.endm

.macro SAVE register, place
    mov \register, \place(%rsp)
.endm

.macro LOAD register, place
    mov \place(%rsp), \register
.endm

/* The agent's C uses no vector register. */
FUNCTION sonde_agent_tap
    pushfq
    push %rbp
    mov %rsp, %rbp
    sub $REGISTERS_SIZE, %rsp
    and $-16, %rsp
    cld

    EACH_REGISTER SAVE
    mov %rdx, REGISTERS_RESULTS + 8(%rsp)
.irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movq %xmm\number, REGISTERS_VECTORS + 8 * \number(%rsp)
.endr
    lea 24 + TAKEN(%rbp), %rax
    mov %rax, REGISTERS_POSITION(%rsp)
    mov 24(%rbp), %edi
    mov %rsp, %rsi
    call agent_serve

    EACH_REGISTER LOAD
    leave
    popfq
    ret $TAKEN
    .size sonde_agent_tap, . - sonde_agent_tap

.macro TRAMPOLINE word
    jmp 1f
    .p2align 5
1:  lea -SONDE_RED_ZONE(%rsp), %rsp
    push $(\word)
    call sonde_agent_event
.endm

FUNCTION agent_empty_function
    TRAMPOLINE SONDE_TRIAL_CODE
    jmp 2f
    .p2align 5
2:  TRAMPOLINE (SONDE_TRIAL_CODE + 1 + (SONDE_LEAVE << SONDE_KIND_SHIFT))
    ret
    .size agent_empty_function, . - agent_empty_function

    .section .note.GNU-stack, "", %progbits
