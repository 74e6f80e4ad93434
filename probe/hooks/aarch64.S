/*
 * The hooks on AArch64: those of -finstrument-functions, which are also what sleds call.
 *
 * They are ordinary functions. The fast path uses x0 to x10 and the flags, and no stack. The slow
 * path is a jump, so the return address is never stored and needs no signing.
 */
#include "runtime.h"

#if defined(__aarch64__) && SONDE_HAS_FAST_PATH

#include "aarch64.inc"

/* "bti c", in a form that every assembler knows. A processor without BTI skips it. */
#define CALL_TARGET hint 34

    .hidden sonde_module_span
    .hidden sonde_module_has_started
    .hidden sonde_module_event
    .text

.macro FUNCTION name
    .p2align 6
    .globl \name
    .type \name, %function
#ifndef SONDE_PRELOAD
    .hidden \name
#endif
\name:
    .cfi_startproc
    CALL_TARGET
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/*
 * Stores one event and returns, or leaves it to the slow path. In: `function` and `position`.
 *
 * Where the C library has registered the thread for them, the store is a restartable sequence: if
 * a signal or preemption lands in it, the kernel sends us back to its start, so a handler's events
 * never interleave with ours. A restart after the cursor has moved leaves a zero word behind.
 * Elsewhere the hook sets `busy`, as the slow path does, and a handler's events wait until after.
 *
 * The recorder takes all before the last word that it sees as final, so an event is stored with
 * release. A span is published with release too, and is read only through its pointer, which
 * orders those loads. The rest is this thread's own, and its handlers see it in program order.
 */
.macro EVENT kind
    adrp span, sonde_module_span
    ldr span, [span, #:lo12:sonde_module_span]
    cbz span, .Lnot_recorded\@

    ldp event, x8, [span, #SPAN_START]
    sub event, function, event
    cmp event, x8
    b.hs .Lother_module\@
.Llocated\@:
    ldp x8, x9, [span, #SPAN_CODE]
    add event, event, x8
    orr event, event, #(\kind << SONDE_KIND_SHIFT)
    mrs thread, tpidr_el0
    add thread, thread, x9

.Lrestart\@:
    ldp gate, restart, [thread, #THREAD_GATE]
    cbz restart, .Lguarded\@
    adrp x8, .Ldescriptor\@
    add x8, x8, #:lo12:.Ldescriptor\@
    str x8, [restart]
.Lstart\@:
    COMPOSE .Lgive_up\@
    ldp slot, x9, [thread, #THREAD_NEXT]
    cmp slot, x9
    b.hs .Lgive_up\@
    add x9, slot, #8
    str x9, [thread, #THREAD_NEXT]
    stlr x8, [slot]
.Lcommitted\@:
    /* The recorder's core had these lines last. */
    prfm pstl1keep, [slot, #PREFETCH_DISTANCE]

    /* The kernel would follow a stale pointer into a library that has been unloaded. */
    str xzr, [restart]
    ret

.Lgive_up\@:
    str xzr, [restart]
.Lslow\@:
    mov x1, function
    mov w0, #\kind
    b sonde_module_event

.Lguarded\@:
    /* A thread that has not started has no gate. */
    cbz gate, .Lslow\@
    ldr x8, [thread, #THREAD_BUSY]
    cbnz x8, .Lslow\@
    str position, [thread, #THREAD_BUSY]
    COMPOSE .Lunguard\@
    STORE_GUARDED .Lunguard\@
    cbz x9, .Linterrupted\@
    ret

.Linterrupted\@:
    mov w0, #KIND_FLUSH
    b sonde_module_event

.Lunguard\@:
    str xzr, [thread, #THREAD_BUSY]
    b .Lslow\@

.Lother_module\@:
    ldr span, [span, #SPAN_FIRST]
.Lnext_module\@:
    ldp event, x8, [span, #SPAN_START]
    sub event, function, event
    cmp event, x8
    b.lo .Llocated\@
    ldr span, [span, #SPAN_NEXT]
    cbnz span, .Lnext_module\@
    b .Lslow\@

.Lnot_recorded\@:
    adrp x8, sonde_module_has_started
    ldrb w8, [x8, #:lo12:sonde_module_has_started]
    cbz w8, .Lslow\@
    ret

    .inst RESTART_SIGNATURE
.Labort\@:
    b .Lrestart\@

    .pushsection .data.rel.ro.local, "aw"
    .p2align 5
.Ldescriptor\@:
    .long 0, 0
    .quad .Lstart\@, .Lcommitted\@ - .Lstart\@, .Labort\@
    .popsection
.endm

FUNCTION __cyg_profile_func_enter
    mov position, sp
    EVENT SONDE_ENTER_LOOSE
END __cyg_profile_func_enter

/*
 * A hook that returns to the call site was jumped to, and the function's frame is already gone.
 * The function has taken any signature off its return address by then.
 */
FUNCTION __cyg_profile_func_exit
    mov position, sp
    sub x8, position, #8
    cmp x1, x30
    csel position, x8, position, eq
    EVENT SONDE_LEAVE_LOOSE
END __cyg_profile_func_exit

/* `sonde cc` asks for this, since a C library that comes first in the link has the hooks' names. */
    .globl sonde_with_hooks
    .hidden sonde_with_hooks
sonde_with_hooks:
    brk #0

#endif

#if defined(__aarch64__) && defined(__LP64__)

#define NT_GNU_PROPERTY_TYPE_0 5
#define GNU_PROPERTY_AARCH64_FEATURE_1_AND 0xc0000000
#define FEATURE_BTI 1
#define FEATURE_PAC 2

/* One object without this note would switch those protections off for the whole program. */
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, NT_GNU_PROPERTY_TYPE_0
    .asciz "GNU"
    .long GNU_PROPERTY_AARCH64_FEATURE_1_AND, 4, FEATURE_BTI | FEATURE_PAC, 0

#endif

    .section .note.GNU-stack, "", %progbits
