/*
 * signals [MICROSECONDS] STACK: a timer interrupts a loop that is nearly all probe. Prints the
 * calls of leaf and of handler.
 */
#include "traced.h"

#include <signal.h>
#include <sys/time.h>

static volatile long handled;

LEAF(leaf)
LEAF(in_handler)
LEAF(afterwards)

TRACED void handler(int signal)
{
    (void)signal;
    in_handler();
    handled++;
}

int main(int count, char **arguments)
{
    static char other_stack[1 << 16];
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    long period = count > 2 ? number(arguments[1]) : 100;
    long leaves = 0;

    if (strcmp(arguments[count - 1], "other-stack") == 0)
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period}, {0, period}}, NULL);
    for (; handled < 1000; leaves++)
        leaf();

    signal(SIGALRM, SIG_IGN);
    afterwards();
    printf("%ld %ld\n", leaves, handled);
    return 0;
}
