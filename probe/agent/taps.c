/* Each of these runs just before a function of the program's, and may not call any. */
#include "agent.h"

#include "../linux/stacks.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

/* An ordinary user has to give up new privileges first. */
static void watch_for_filter(uint64_t number, uint64_t first)
{
    int option = number == SYS_prctl ? (int)first : 0;

    if (number == SYS_seccomp || option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) {
        sonde_agent_settings.is_filtered = true;
        sonde_probe_note_trouble(&sonde_agent_probe, SONDE_TROUBLE_MAY_FILTER);
    }
}

static void note_fork(struct agent_thread *thread)
{
    uint64_t token = (uint64_t)thread->core.writer.key << SONDE_FORK_PARENT_SHIFT |
                     sonde_probe_new_key(&sonde_agent_probe);

    if (thread->core.writer.sequence) {
        sonde_thread_record(&thread->core, SONDE_RECORD_FORK, &token, 1);
        thread->fork_token = token;
    }
}

static void declare_context(struct sonde_thread *thread, const ucontext_t *context)
{
    if (sonde_context_has_stack(context))
        sonde_thread_request(thread, SONDE_REQUEST_STACK, context->uc_stack.ss_sp,
                             context->uc_stack.ss_size);
}

/* Unlike the C library, the kernel does not fault on a bad pointer. */
static void declare_signal_stack(struct sonde_thread *thread, uintptr_t address)
{
    stack_t stack;

    if (address && agent_read_memory(&stack, address, sizeof(stack)) == sizeof(stack) &&
        !(stack.ss_flags & SS_DISABLE))
        sonde_thread_request(thread, SONDE_REQUEST_STACK, stack.ss_sp, stack.ss_size);
}

/* The recorder patches a new library before it reads the notice. That time is no function's. */
static void await_patches(struct sonde_thread *thread)
{
    struct sonde_probe *probe = &sonde_agent_probe;
    uint64_t delay[] = {sonde_probe_now(probe), SONDE_DELAY_WAITED};

    sonde_probe_await(probe, sonde_probe_notify(probe, SONDE_NOTICE_LOADED,
                                                &thread->writer.identity.id, 1, NULL));
    if (thread->writer.sequence && !thread->busy)
        sonde_thread_record(thread, SONDE_RECORD_SWITCHED, delay, SONDE_WORDS(delay));
}

void agent_tap(struct agent_thread *thread, enum sonde_tap tap,
               const struct agent_registers *registers)
{
    const uint64_t *arguments = registers->arguments;
    struct sonde_thread *core = &thread->core;

    switch (tap) {
    case SONDE_TAP_FLUSH:
        sonde_thread_flush(core);
        break;
    case SONDE_TAP_LOADER:
        await_patches(core);
        break;
    case SONDE_TAP_FORK:
        note_fork(thread);
        break;
    case SONDE_TAP_EXIT:
        sonde_thread_settle(core);
        sonde_probe_notify(&sonde_agent_probe, SONDE_NOTICE_EXIT, NULL, 0, NULL);
        break;
    case SONDE_TAP_SETCONTEXT:
    case SONDE_TAP_SWAPCONTEXT:
        declare_context(core, (const void *)arguments[tap == SONDE_TAP_SWAPCONTEXT]);
        break;
    case SONDE_TAP_SIGALTSTACK:
        declare_signal_stack(core, arguments[0]);
        break;
    case SONDE_TAP_PRCTL:
        watch_for_filter(SYS_prctl, arguments[0]);
        break;
    case SONDE_TAP_SYSCALL:
        watch_for_filter(arguments[0], arguments[1]);
        break;
    case SONDE_TAP_CATCH:
        /* A leave from just above this call ends the frames that the exception has passed. */
        if (core->writer.sequence)
            sonde_thread_event(core, SONDE_LEAVE, 1, 1, registers->position + sizeof(uintptr_t));
        break;
    case SONDE_TAP_REQUEST:
        sonde_thread_request(core, (int)arguments[0], (const void *)arguments[1], arguments[2]);
        break;
    }
}
