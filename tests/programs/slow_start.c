/* Until main(), reading the time-stamp counter traps. So at start-up a probe seems very slow. */
#include "traced.h"

#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <ucontext.h>

#define RDTSC_SIZE 2

LEAF(leaf)

UNTRACED void read_counter(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)signal;
    (void)info;

    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    uint64_t ticks = __builtin_ia32_rdtsc();
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);

    registers[REG_RAX] = (uint32_t)ticks;
    registers[REG_RDX] = (greg_t)(ticks >> 32);
    registers[REG_RIP] += RDTSC_SIZE;
}

UNTRACED void set_trap(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = read_counter, .sa_flags = SA_SIGINFO},
              NULL);
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = set_trap;

SONDE_NO_TRACE int main(int count, char **arguments)
{
    long calls = number(arguments[count - 1]);

    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    REPEAT(calls)
        leaf();
    return 0;
}
