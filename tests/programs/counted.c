/* Scenes for adaptive recording. Each prints how often it has called leaf(). */
#include "hazards/hazard.h"

#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>

#define JUMP 0xe9
#define ROUND 10000
#define MOST_ROUNDS 100000
#define THREADS 6

static long total;

UNTRACED void count_leaves(long count)
{
    leaves(count);
    __atomic_add_fetch(&total, count, __ATOMIC_RELAXED);
}

UNTRACED void print_total(void)
{
    dprintf(STDOUT_FILENO, "%ld\n", total);
}

/* Past any endbr64, and the linker's padding. */
UNTRACED int has_stub(const void *function)
{
    const volatile unsigned char *code = function;

    code += *code == 0xf3 ? 4 : 0;
    return code[*code == 0x67] == JUMP;
}

/* So every scene makes calls before the switch, across it, and through the stub. */
UNTRACED void run_past_switch(void)
{
    for (int round = 0; round < MOST_ROUNDS && !has_stub((void *)leaf); round++)
        count_leaves(ROUND);
    insist(has_stub((void *)leaf), "no stub");
    count_leaves(100L * ROUND);
}

TRACED void *work(void *argument)
{
    run_past_switch();
    return argument;
}

TRACED void threads(void)
{
    REPEAT(3)
        run_threads(THREADS, work);
    print_total();
}

/* Each prints its own. Some are forked before the switch, and some after it. */
TRACED void processes(void)
{
    REPEAT(4) {
        if (fork() == 0) {
            total = 0;
            run_past_switch();
            print_total();
            _exit(0);
        }
        if (repeated == 1)
            run_past_switch();
    }
    reap_children();
    print_total();
}

TRACED void killed(void)
{
    run_threads(THREADS, work);
    run_past_switch();
    print_total();
    kill(getpid(), SIGKILL);
}

TRACED void handler(int signal)
{
    (void)signal;
    count_leaves(3);
}

TRACED void signals(void)
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    REPEAT(20)
        run_past_switch();
    signal(SIGALRM, SIG_IGN);
    print_total();
}

/* The caller says in %al how many vector registers hold arguments. */
TRACED double add_up(int count, ...)
{
    va_list numbers;
    double sum = 0;

    va_start(numbers, count);
    REPEAT(count)
        sum += va_arg(numbers, double);
    va_end(numbers);
    return sum;
}

TRACED void variadic(void)
{
    for (long after = 0; after < ROUND; after += has_stub((void *)add_up))
        insist(add_up(3, 1.0, 20.0, 300.0) == 321.0, "arguments");
    run_past_switch();
    print_total();
}

TRACED void own_patches(void)
{
    volatile unsigned char *code = (void *)leaf;

    insist(!mprotect((void *)((uintptr_t)code & -4096UL), 4096, PROT_READ | PROT_WRITE | PROT_EXEC),
           "mprotect");
    run_past_switch();
    *code = *code;
    print_total();
}

TRACED void slow(void)
{
    usleep(2000);
    run_past_switch();
}

TRACED void long_calls(void)
{
    REPEAT(5)
        slow();
    print_total();
}

PLAY(SCENE(threads), SCENE(processes), SCENE(killed), SCENE(signals), SCENE(variadic),
     SCENE(own_patches), SCENE(long_calls))
