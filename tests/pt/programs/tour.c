/* Each way of getting from one function to another, a known number of times. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone))
#endif

static jmp_buf escape;
static volatile int sink;

APART static void leaf(void)
{
    sink++;
}

APART static void tail(void)
{
    sink++;
    leaf();
}

APART static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    sink++;
}

APART static void throw(void)
{
    longjmp(escape, 1);
}

APART static void doomed(void)
{
    if (sink >= 0)
        throw();
    sink++;
}

APART static void handler(int number)
{
    sink += number;
}

APART static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

APART static void after(void)
{
    sink--;
}

int main(void)
{
    void (*volatile indirect)(void) = tail;
    int numbers[40];

    for (int i = 0; i < 300; i++)
        indirect();
    recurse(99);
    if (!setjmp(escape))
        doomed();

    signal(SIGUSR1, handler);
    kill(getpid(), SIGUSR1);

    for (int i = 0; i < 40; i++)
        numbers[i] = i * 17 % 40;
    qsort(numbers, 40, sizeof(int), compare);
    after();
    return 0;
}
