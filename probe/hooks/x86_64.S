/*
 * The hooks on x86-64. Three compiler conventions lead to one fast path:
 *
 *     __fentry__, __return__           gcc -fprofile -mfentry -minstrument-return=call; and clang,
 *                                      whose exit sleds `sonde cc` fills with the second
 *     sonde_framed_enter, _leave       clang's hooks as `sonde cc` 0.1 renamed them; rbp is valid
 *     __cyg_profile_func_enter, _exit  -finstrument-functions; nothing is known about the frame
 */
#include "runtime.h"

#ifdef __x86_64__

#ifdef __CET__
#include <cet.h>
#else
#define _CET_ENDBR
#endif

#include "x86_64.inc"

    .hidden sonde_module_span
    .hidden sonde_module_has_started
    .hidden sonde_module_event
    .text

.macro FUNCTION name, exported=0
    .p2align 6
    .globl \name
    .type \name, @function
.if \exported == 0
    .hidden \name
.endif
\name:
    .cfi_startproc
    _CET_ENDBR
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/*
 * Stores one event and runs \done; or jumps to \slow, with edi = the kind that is left to do.
 * In: rsi = this module's span; \address, \position = operands that these registers are no part
 * of. Clobbers rax, rdx, rsi, rdi and the flags, and no stack.
 *
 * Where the C library has registered the thread for them, the store is a restartable sequence: if
 * a signal or preemption lands in it, the kernel sends us back to its start, so a handler's events
 * never interleave with ours. A restart after the cursor has moved leaves a zero word behind.
 * Elsewhere the hook sets `busy`, as the slow path does, and a handler's events wait until after.
 */
.macro EVENT kind, address, position, done, slow
    mov \address, %rdi
    sub SPAN_START(%rsi), %rdi
    cmp SPAN_SIZE(%rsi), %rdi
    jae .Lother_module\@
.Llocated\@:
    add SPAN_CODE(%rsi), %rdi
.if \kind
    or $(\kind << SONDE_KIND_SHIFT), %edi
.endif
    mov SPAN_TLS_OFFSET(%rsi), %rsi
    add %fs:0, %rsi

.Lrestart\@:
    mov THREAD_RESTART_WORD(%rsi), %rdx
    test %rdx, %rdx
    jz .Lguarded\@
    lea .Ldescriptor\@(%rip), %rax
    mov %rax, (%rdx)
.Lstart\@:
    STORE \position, .Lgive_up\@, mov %rdx
.Lcommitted\@:
    /* The recorder's core had these lines last. */
    prefetchw PREFETCH_DISTANCE(%rdx)

    /* The kernel would follow a stale pointer into a library that has been unloaded. */
    mov THREAD_RESTART_WORD(%rsi), %rdx
    movq $0, (%rdx)
    \done

.Lgive_up\@:
    mov THREAD_RESTART_WORD(%rsi), %rdx
    movq $0, (%rdx)
.Lslow\@:
    mov $\kind, %edi
    jmp \slow

.Lguarded\@:
    /* A thread that has not started has no limit, and no gate either. */
    cmpq $0, THREAD_LIMIT(%rsi)
    je .Lslow\@
    cmpq $0, THREAD_BUSY(%rsi)
    jne .Lslow\@
    lea \position, %rax
    mov %rax, THREAD_BUSY(%rsi)
    /* Adding never puts back an old cursor, even if a handler has switched to another stack. */
    STORE \position, .Lunguard\@, addq $8
    prefetchw PREFETCH_DISTANCE(%rdx)
    movq $0, THREAD_BUSY(%rsi)
    cmpq $0, THREAD_LIMIT(%rsi)
    je .Linterrupted\@
    \done

.Linterrupted\@:
    mov $KIND_FLUSH, %edi
    jmp \slow

.Lunguard\@:
    movq $0, THREAD_BUSY(%rsi)
    jmp .Lslow\@

.Lother_module\@:
    mov SPAN_FIRST(%rsi), %rsi
.Lnext_module\@:
    mov \address, %rdi
    sub SPAN_START(%rsi), %rdi
    cmp SPAN_SIZE(%rsi), %rdi
    jb .Llocated\@
    mov SPAN_NEXT(%rsi), %rsi
    test %rsi, %rsi
    jnz .Lnext_module\@
    jmp .Lslow\@

    .byte 0x0f, 0xb9, 0x3d /* ud1, with the signature as its operand */
    .long RESTART_SIGNATURE
.Labort\@:
    jmp .Lrestart\@

    .pushsection .data.rel.ro.local, "aw"
    .p2align 5
.Ldescriptor\@:
    .long 0, 0
    .quad .Lstart\@, .Lcommitted\@ - .Lstart\@, .Labort\@
    .popsection
.endm

/* gcc's hooks run with arguments or results in registers. The fast path saves to the red zone. */
.macro SAVE_SCRATCH
    mov %rax, -8(%rsp)
    mov %rdx, -16(%rsp)
    mov %rsi, -24(%rsp)
    mov %rdi, -32(%rsp)
.endm

.macro RESTORE_AND_RETURN
    mov -8(%rsp), %rax
    mov -16(%rsp), %rdx
    mov -24(%rsp), %rsi
    mov -32(%rsp), %rdi
    ret
.endm

.macro TRANSPARENT_HOOK name, kind
FUNCTION \name
    cmpq $0, sonde_module_span(%rip)
    je 2f
    SAVE_SCRATCH
    mov sonde_module_span(%rip), %rsi
    EVENT \kind, (%rsp), 8(%rsp), RESTORE_AND_RETURN, transparent_slow_path
2:
    cmpb $0, sonde_module_has_started(%rip)
    je 3f
    ret
3:
    SAVE_SCRATCH
    mov $\kind, %edi
    jmp transparent_slow_path
END \name
.endm

    .p2align 6
    .skip 64 - SONDE_HOOK_PREAMBLE_SIZE, 0xcc
    .quad SONDE_HOOK_SIGNATURE, __return__ - __fentry__
TRANSPARENT_HOOK __fentry__, SONDE_ENTER
TRANSPARENT_HOOK __return__, SONDE_LEAVE

/* In: edi = kind, with the scratch registers saved. The runtime uses no vector register. */
    .type transparent_slow_path, @function
transparent_slow_path:
    .cfi_startproc
    sub $32, %rsp
    .cfi_adjust_cfa_offset 32
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rcx
    push %r8
    push %r9
    push %r10
    push %r11
    and $-16, %rsp

    mov 40(%rbp), %rsi
    lea 48(%rbp), %rdx
    call sonde_module_event

    mov -8(%rbp), %rcx
    mov -16(%rbp), %r8
    mov -24(%rbp), %r9
    mov -32(%rbp), %r10
    mov -40(%rbp), %r11
    leave
    .cfi_def_cfa %rsp, 40
    .cfi_restore %rbp
    add $32, %rsp
    .cfi_adjust_cfa_offset -32
    RESTORE_AND_RETURN
END transparent_slow_path

/* The other hooks are ordinary functions. In: rdi = the function, rcx = its position. */
.macro ORDINARY_EVENT kind
    mov sonde_module_span(%rip), %rsi
    mov %rdi, %r8
    test %rsi, %rsi
    jz 2f
    EVENT \kind, %r8, (%rcx), ret, 1f
1:
    mov %r8, %rsi
    mov %rcx, %rdx
    jmp sonde_module_event
2:
    mov $\kind, %edi
    cmpb $0, sonde_module_has_started(%rip)
    je 1b
    ret
.endm

#ifdef SONDE_PRELOAD
#define EXPORTED 1
#else
#define EXPORTED 0
#endif

FUNCTION __cyg_profile_func_enter, EXPORTED
    lea 8(%rsp), %rcx
.Lloose_enter:
    ORDINARY_EVENT SONDE_ENTER_LOOSE
END __cyg_profile_func_enter

/* A hook that returns to the call site was jumped to, and the function's frame is already gone. */
FUNCTION __cyg_profile_func_exit, EXPORTED
    lea 8(%rsp), %rcx
.Lloose_leave:
    cmp (%rsp), %rsi
    cmove %rsp, %rcx
    ORDINARY_EVENT SONDE_LEAVE_LOOSE
END __cyg_profile_func_exit

FUNCTION sonde_framed_enter
    lea 8(%rbp), %rcx
.Lexact_enter:
    ORDINARY_EVENT SONDE_ENTER
END sonde_framed_enter

FUNCTION sonde_framed_leave
    lea 8(%rbp), %rcx
    jmp .Lloose_leave
END sonde_framed_leave

/*
 * clang instruments before link-time inlining, so an inlined function shares its host's frame.
 * With functions aligned, a call from a function's own first bytes can only be a real entry.
 */
FUNCTION sonde_framed_enter_lto
    lea 8(%rbp), %rcx
    mov (%rsp), %rax
    sub %rdi, %rax
    cmp $LTO_FUNCTION_ALIGNMENT, %rax
    jbe .Lexact_enter
    jmp .Lloose_enter
END sonde_framed_enter_lto

/* Under a name of its own, so that `sonde cc` does not take out the calls of inlined functions. */
FUNCTION sonde_framed_leave_lto
    lea 8(%rbp), %rcx
    jmp .Lloose_leave
END sonde_framed_leave_lto

/* `sonde cc` asks for this, since a C library that comes first in the link has the hooks' names. */
    .globl sonde_with_hooks
    .hidden sonde_with_hooks
sonde_with_hooks:
    int3

/* A function that does nothing, as gcc instruments it: what calibration calls. */
FUNCTION sonde_empty_function
    call __fentry__
    call __return__
    ret
END sonde_empty_function

#endif

    .section .note.GNU-stack, "", %progbits
