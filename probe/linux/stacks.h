/*
 * Tells the recorder about the stacks that a program switches to. Two small stacks side by side
 * look like one deep stack, and only the call that switches can tell them apart.
 */
#ifndef SONDE_LINUX_STACKS_H
#define SONDE_LINUX_STACKS_H

#include <sonde/probe.h>

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

static inline SONDE_NO_TRACE uintptr_t sonde_saved_stack_pointer(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__i386__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
#elif defined(__aarch64__)
    return context->uc_mcontext.sp;
#elif defined(__arm__)
    return context->uc_mcontext.arm_sp;
#elif defined(__riscv)
    return context->uc_mcontext.__gregs[REG_SP];
#else
    return 0;
#endif
}

/* Only makecontext() fills in uc_stack. In any other context it is whatever was there. */
static inline SONDE_NO_TRACE int sonde_context_has_stack(const ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    uintptr_t height = sonde_saved_stack_pointer(context) - (uintptr_t)stack->ss_sp;

    return stack->ss_sp && height <= stack->ss_size && stack->ss_size <= (size_t)1 << 30;
}

static inline SONDE_NO_TRACE void sonde_declare_context(const ucontext_t *context)
{
    if (sonde_context_has_stack(context))
        sonde_stack(context->uc_stack.ss_sp, context->uc_stack.ss_size);
}

/* Takes and returns the result of sigaltstack(). */
static inline SONDE_NO_TRACE int sonde_declare_signal_stack(const stack_t *stack, int result)
{
    if (result == 0 && stack && !(stack->ss_flags & SS_DISABLE))
        sonde_stack(stack->ss_sp, stack->ss_size);
    return result;
}

#endif
