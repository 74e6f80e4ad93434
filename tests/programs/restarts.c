/*
 * Stands in for an AArch64 kernel's restartable sequences, which qemu-user lacks. Link it into a
 * program of one thread, with --wrap for __rseq_offset, __rseq_size and sigaction. As the program
 * exits, this prints how many signals landed in a sequence.
 */
#include "traced.h"

#ifdef __aarch64__

#include <signal.h>
#include <stdint.h>
#include <sys/rseq.h>

ptrdiff_t __wrap___rseq_offset;
const unsigned __wrap___rseq_size = sizeof(struct rseq);

int __real_sigaction(int signal, const struct sigaction *action, struct sigaction *previous);

static __thread volatile struct rseq area;
static void (*real_handler)(int);
static long restarts;

UNTRACED void register_area(void)
{
    __wrap___rseq_offset = (char *)&area - (char *)__builtin_thread_pointer();
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_area;

UNTRACED void deliver(int signal, siginfo_t *information, void *context)
{
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    const struct rseq_cs *sequence = (const void *)area.rseq_cs;
    (void)information;

    area.rseq_cs = 0;
    if (sequence && registers->pc - sequence->start_ip < sequence->post_commit_offset) {
        if (sequence->version || sequence->flags ||
            sequence->abort_ip - sequence->start_ip < sequence->post_commit_offset ||
            ((const uint32_t *)sequence->abort_ip)[-1] != RSEQ_SIG)
            abort();
        registers->pc = sequence->abort_ip;
        restarts++;
    }
    real_handler(signal);
}

SONDE_NO_TRACE int __wrap_sigaction(int signal, const struct sigaction *action,
                                    struct sigaction *previous)
{
    struct sigaction wrapped = {.sa_sigaction = deliver, .sa_flags = action->sa_flags | SA_SIGINFO};

    real_handler = action->sa_handler;
    return __real_sigaction(signal, &wrapped, previous);
}

/* A pointer that a hook left behind would outlive a library that is unloaded. */
UNTRACED __attribute__((destructor)) void report(void)
{
    if (area.rseq_cs)
        abort();
    printf("%ld\n", restarts);
}

#endif
