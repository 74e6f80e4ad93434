/*
 * The hooks that trampolines call on AArch64, with their word in w0. The trampoline has pushed x0
 * and x30. They keep every other register and flag.
 */
#include "agent.h"

#include "../hooks/aarch64.inc"

#define PUSHED 16
#define SCRATCH_SIZE 80

    .text

.macro FUNCTION name
    .p2align 6
    .globl \name
    .type \name, %function
\name:
.endm

.macro RESTORE
    msr nzcv, x1
    ldp x9, x10, [sp, #64]
    ldp x7, x8, [sp, #48]
    ldp x5, x6, [sp, #32]
    ldp x3, x4, [sp, #16]
    ldp x1, x2, [sp], #SCRATCH_SIZE
.endm

FUNCTION sonde_agent_event
    stp x1, x2, [sp, #-SCRATCH_SIZE]!
    stp x3, x4, [sp, #16]
    stp x5, x6, [sp, #32]
    stp x7, x8, [sp, #48]
    stp x9, x10, [sp, #64]
    mrs x1, nzcv

    adrp x8, sonde_agent_settings + SETTINGS_KEY_OFFSET
    ldr x8, [x8, #:lo12:sonde_agent_settings + SETTINGS_KEY_OFFSET]
    mrs x9, tpidr_el0
    ldr w8, [x9, x8]
    adrp gate, sonde_agent_wiped + WIPED_GATE
    add gate, gate, #:lo12:sonde_agent_wiped + WIPED_GATE
    and x9, x8, #(SONDE_AGENT_CACHE_SIZE - 1)
    add x9, gate, x9, lsl #3
    ldr thread, [x9, #(WIPED_CACHE - WIPED_GATE)]
    cbz thread, .Lslow
    ldur x9, [thread, #THREAD_KEY]
    cmp x8, x9
    b.ne .Lslow

    ldr w8, [gate, #GATE_MODE]
    cmp w8, #GATE_MODE_SLOW
    b.eq .Lcount

    /* As in hooks/aarch64.S, a signal handler's events wait while `busy` is set. */
    add position, sp, #(SCRATCH_SIZE + PUSHED)
    mov event, x0
    ldr x8, [thread, #THREAD_BUSY]
    cbnz x8, .Lslow
    str position, [thread, #THREAD_BUSY]
    COMPOSE .Lunguard
    STORE_GUARDED .Lunguard
    cbz x9, .Linterrupted
.Ldone:
    RESTORE
    ret

.Lcount:
    ubfx x8, x0, #SONDE_FUNCTION_SHIFT, #(SONDE_CODE_BITS - SONDE_FUNCTION_SHIFT)
    cmp x8, #MOST_QUICKLY_COUNTED
    b.hs .Lslow
    adrp x9, sonde_agent_counters
    add x9, x9, #:lo12:sonde_agent_counters
    ldrh w8, [x9, x8, lsl #1]
    cbz w8, .Lslow
    tbnz x0, #SONDE_KIND_SHIFT, .Ldone

    /* The carry shows that the thread's counters are current: see sonde_counters_are_current(). */
    ldr x9, [gate, #(WIPED_EPOCH - WIPED_GATE)]
    ldr x10, [thread, #THREAD_MARK]
    cmn x9, x10
    b.cc .Lslow
    ldr x9, [thread, #THREAD_TOTALS]
    add x9, x9, x8, lsl #3
    sub x9, x9, #8
1:  ldxr x8, [x9]
    add x8, x8, #1
    stxr w10, x8, [x9]
    cbnz w10, 1b
    b .Ldone

.Linterrupted:
    mov w0, #SONDE_WORD_FLUSH
.Lunguard:
    str xzr, [thread, #THREAD_BUSY]
.Lslow:
    RESTORE
    b sonde_agent_tap
    .size sonde_agent_event, . - sonde_agent_event

#define OTHERS REGISTERS_SIZE
#define FRAME_SIZE (REGISTERS_SIZE + 96)

.macro EACH_PAIR move
    \move x1, x2, [sp, #8]
    \move x3, x4, [sp, #24]
    \move x5, x6, [sp, #40]
    \move x8, x9, [sp, #OTHERS]
    \move x10, x11, [sp, #OTHERS + 16]
    \move x12, x13, [sp, #OTHERS + 32]
    \move x14, x15, [sp, #OTHERS + 48]
    \move x16, x17, [sp, #OTHERS + 64]
.endm

/* The agent's C uses neither x18 nor any vector register. */
FUNCTION sonde_agent_tap
    sub sp, sp, #FRAME_SIZE
    EACH_PAIR stp
    str x7, [sp, #56]
    mrs x8, nzcv
    stp x8, x30, [sp, #OTHERS + 80]

    ldr x8, [sp, #FRAME_SIZE]
    str x8, [sp]
    stp x8, x1, [sp, #REGISTERS_RESULTS]
    stp d0, d1, [sp, #REGISTERS_VECTORS]
    stp d2, d3, [sp, #REGISTERS_VECTORS + 16]
    stp d4, d5, [sp, #REGISTERS_VECTORS + 32]
    stp d6, d7, [sp, #REGISTERS_VECTORS + 48]
    add x8, sp, #(FRAME_SIZE + PUSHED)
    str x8, [sp, #REGISTERS_POSITION]
    mov x1, sp
    bl agent_serve

    ldp x8, x30, [sp, #OTHERS + 80]
    msr nzcv, x8
    ldr x7, [sp, #56]
    EACH_PAIR ldp
    add sp, sp, #FRAME_SIZE
    ret
    .size sonde_agent_tap, . - sonde_agent_tap

.macro TRAMPOLINE kind
    stp x0, x30, [sp, #-PUSHED]!
    movz w0, #(SONDE_TRIAL_CODE + \kind)
    movk w0, #(\kind << (SONDE_KIND_SHIFT - 16)), lsl #16
    bl sonde_agent_event
    ldp x0, x30, [sp], #PUSHED
.endm

FUNCTION agent_empty_function
    TRAMPOLINE SONDE_ENTER
    TRAMPOLINE SONDE_LEAVE
    ret
    .size agent_empty_function, . - agent_empty_function

    .section .note.GNU-stack, "", %progbits
