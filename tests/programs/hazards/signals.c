/* Signals that arrive inside a probe, and the state of signals that a program can observe. */
#include "hazard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static sigjmp_buf escape;
static volatile long handled;

LEAF(filler)

UNTRACED void start_timer(void (*handler)(int), int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
}

TRACED void count_signal(int signal)
{
    (void)signal;
    if (handled < 300) {
        leaves(20);
        handled++;
    }
}

UNTRACED void fill_until_handled(void)
{
    while (handled < 300)
        filler();
    signal(SIGALRM, SIG_IGN);
}

TRACED void storm(void)
{
    start_timer(count_signal, 0);
    fill_until_handled();
}

TRACED void small_signal_stack(void)
{
    static char stack[1 << 13];

    insist(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL) == 0, "stack");
    start_timer(count_signal, SA_ONSTACK);
    fill_until_handled();
}

TRACED void jump_out(int signal)
{
    (void)signal;
    handled++;
    siglongjmp(escape, 1);
}

TRACED void longjmp_from_handler(void)
{
    if (!sigsetjmp(escape, 1))
        start_timer(jump_out, 0);
    fill_until_handled();
    leaves(100);
}

TRACED void exit_now(int signal)
{
    (void)signal;
    leaves(100);
    exit(3);
}

TRACED void exit_from_handler(void)
{
    start_timer(exit_now, 0);
    for (;;)
        filler();
}

TRACED void *check_mask(void *argument)
{
    sigset_t mask;

    leaves(100000);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    insist(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2), "mask");
    return argument;
}

TRACED void masks(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    run_threads(2, check_mask);
}

TRACED void terminated(void)
{
    leaves(100000);
    raise(SIGTERM);
}

PLAY(SCENE(storm), SCENE(small_signal_stack), SCENE(longjmp_from_handler), SCENE(exit_from_handler),
     SCENE(masks), SCENE(terminated))
