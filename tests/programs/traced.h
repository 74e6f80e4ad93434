/* For test programs, whose calls must be exactly those that their source shows. */
#ifndef TESTS_TRACED_H
#define TESTS_TRACED_H

#include <sonde/probe.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define TRACED __attribute__((noinline))
#else
#define TRACED __attribute__((noipa))
#endif

#define UNTRACED static __attribute__((unused)) SONDE_NO_TRACE

/* Keeps a function from being empty, and the call before it from being a jump. */
#define WORK() __asm__ volatile("" ::: "memory")

#define LEAF(name)         \
    TRACED void name(void) \
    {                      \
        WORK();            \
    }

#define REPEAT(count) for (long repeated = 0; repeated < (count); repeated++)

UNTRACED long number(const char *text)
{
    return text ? strtol(text, NULL, 10) : 0;
}

/* Tells the test that this point has been reached, and waits for its line. */
UNTRACED void checkpoint(void)
{
    char line;

    if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) < 0)
        abort();
}

#endif
