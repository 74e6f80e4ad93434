/* What the compiled-in hooks and the agent's share, on AArch64. */

#define PREFETCH_DISTANCE 1024
#define TICKS_BITS (64 - SONDE_TICKS_SHIFT)
#define STACK_BITS (SONDE_TICKS_SHIFT - SONDE_STACK_SHIFT + SONDE_STACK_ALIGN_BITS)

/* Each pair is loaded by one instruction. */
#if SPAN_SIZE != SPAN_START + 8 || SPAN_TLS_OFFSET != SPAN_CODE + 8 || \
    THREAD_LIMIT != THREAD_NEXT + 8 || THREAD_STACK_BASE != THREAD_TIME_BASE + 8 || \
    THREAD_RESTART_WORD != THREAD_GATE + 8 || GATE_COUNTER != GATE_MODE + 8
#error "members that the hooks load together are apart"
#endif
#if 1 << TICKS_BITS != SONDE_TICKS_WINDOW || 1 << STACK_BITS != SONDE_STACK_WINDOW
#error "a window does not fill its field of an event"
#endif

function .req x0
position .req x2
span     .req x3
thread   .req x3
event    .req x4
gate     .req x5
restart  .req x6
slot     .req x7

/* Reads the clock and makes the whole event in x8, or jumps to \give_up. */
.macro COMPOSE give_up
    ldp x8, x9, [gate, #GATE_MODE]
    cmp w8, #GATE_MODE_COUNTER
    b.hi .Lcpu_clock\@
    b.lo \give_up
    ldr x8, [x9]
    b .Ltimed\@
.Lcpu_clock\@:
    mrs x8, cntvct_el0
.Ltimed\@:
    ldp x9, x10, [thread, #THREAD_TIME_BASE]
    sub x8, x8, x9
    sub x10, position, x10
    lsr x9, x8, #TICKS_BITS
    orr x9, x9, x10, lsr #STACK_BITS
    cbnz x9, \give_up
    orr x8, event, x8, lsl #SONDE_TICKS_SHIFT
    orr x8, x8, x10, lsl #(SONDE_STACK_SHIFT - SONDE_STACK_ALIGN_BITS)
.endm

/*
 * Stores x8 and clears `busy`, or jumps to \give_up. Then x9 is 0 if a handler has left events.
 *
 * A handler that has switched to another stack may write events despite `busy`. Its return makes
 * the exclusive store fail, so an old cursor is never put back.
 */
.macro STORE_GUARDED give_up
    ldr x9, [thread, #THREAD_LIMIT]
    ldxr slot, [thread, #THREAD_NEXT]
    cmp slot, x9
    b.hs \give_up
    add x9, slot, #8
    stxr w10, x9, [thread, #THREAD_NEXT]
    cbnz w10, \give_up
    stlr x8, [slot]
    prfm pstl1keep, [slot, #PREFETCH_DISTANCE]

    str xzr, [thread, #THREAD_BUSY]
    ldr x9, [thread, #THREAD_LIMIT]
.endm
