/* What the compiled-in hooks and the agent's share, on x86-64. */

#define PREFETCH_DISTANCE 1024

/*
 * Reads the clock and stores the event, or jumps to \give_up. The store is last, and the commit.
 * In: rsi = the thread, rdi = the code and kind. Out: rdx = the new cursor.
 */
.macro STORE position, give_up, advance:vararg
    mov THREAD_GATE(%rsi), %rax
    cmpl $GATE_MODE_COUNTER, GATE_MODE(%rax)
    ja .Lcpu_clock\@
    jb \give_up
    mov GATE_COUNTER(%rax), %rax
    mov (%rax), %rax
    jmp .Ltimed\@
.Lcpu_clock\@:
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
.Ltimed\@:
    sub THREAD_TIME_BASE(%rsi), %rax
    cmp $SONDE_TICKS_WINDOW, %rax
    jae \give_up
    lea \position, %rdx
    sub THREAD_STACK_BASE(%rsi), %rdx
    cmp $SONDE_STACK_WINDOW, %rdx
    jae \give_up
    shl $SONDE_TICKS_SHIFT, %rax
    shl $(SONDE_STACK_SHIFT - SONDE_STACK_ALIGN_BITS), %rdx
    or %rdi, %rdx
    or %rdx, %rax
    mov THREAD_NEXT(%rsi), %rdx
    cmp THREAD_LIMIT(%rsi), %rdx
    jae \give_up
    add $8, %rdx
    \advance, THREAD_NEXT(%rsi)
    mov %rax, -8(%rdx)
.endm
