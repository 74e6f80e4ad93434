/*
 * server THREADS: its threads compute, allocate and sleep, and check every result, under a storm of
 * signals. It answers each line with how often it has called served(), and ends with its input.
 * The line "fork" starts a child that does nothing but compute, and any other text names a library.
 */
#include "traced.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>

#ifdef SLOW_MACHINE
#define PERIOD 50000
#else
#define PERIOD 1000
#endif

static volatile long handled;

UNTRACED void check(int ok, const char *what)
{
    if (!ok) {
        printf("wrong: %s\n", what);
        fflush(stdout);
        _exit(1);
    }
}

/* Threads spend their time in the very bytes that are to be patched. */
TRACED uint64_t mix(uint64_t value)
{
    return (value ^ value >> 7) / (value % 5 + 1);
}

TRACED uint64_t add(uint64_t left, uint64_t right)
{
    return left + right;
}

TRACED uint64_t digest(int depth, uint64_t value)
{
    if (!depth)
        return mix(value);

    uint64_t *cell = malloc(sizeof(*cell) << depth);
    *cell = add(value, (uint64_t)depth);
    value = add(digest(depth - 1, *cell), mix(*cell));
    free(cell);
    return value;
}

TRACED void on_alarm(int number)
{
    (void)number;
    REPEAT(2000)
        handled = (long)add((uint64_t)handled, 1);
}

TRACED void *compute(void *expected)
{
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    prctl(PR_SET_NAME, "computer");
    for (;;) {
        REPEAT(300)
            check(digest(6, 12345) == (uintptr_t)expected, "a result");
        usleep(100);
    }
}

/* A recorder that is killed as it stops the threads leaves an EINTR. $INTERRUPTIONS allows for it.
 */
UNTRACED int note_interruption(void)
{
    const char *path = getenv("INTERRUPTIONS");
    FILE *log = errno == EINTR && path ? fopen(path, "a") : NULL;

    return log && fputs("EINTR\n", log) >= 0 && fclose(log) == 0;
}

/* No signal reaches these, so none may fail or end early. */
TRACED void *doze(void *unused)
{
    int events = epoll_create1(0);
    struct timespec before;
    struct timespec after;

    for (;;) {
        check(epoll_wait(events, &(struct epoll_event){0}, 1, 20) == 0 || note_interruption(),
              "epoll_wait");
        clock_gettime(CLOCK_MONOTONIC, &before);
        check(nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL) == 0, "nanosleep");
        clock_gettime(CLOCK_MONOTONIC, &after);
        check((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >=
                  20000000,
              "a sleep's length");
    }
    return unused;
}

LEAF(served)

TRACED void obey(const char *line, void *expected)
{
    if (strcmp(line, "fork") == 0 && fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        compute(expected);
    } else if (*line == '.' || *line == '/') {
        ((void (*)(void))dlsym(dlopen(line, RTLD_NOW), "plugin"))();
    }
    served();
    WORK();
}

int main(int count, char **arguments)
{
    void *expected = (void *)digest(6, 12345);
    long threads = count > 1 ? number(arguments[1]) : 0;
    sigset_t alarm;
    pthread_t thread;
    char line[256];

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    signal(SIGALRM, on_alarm);
    REPEAT(threads)
        pthread_create(&thread, NULL, repeated ? compute : doze, expected);
    if (threads)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, PERIOD}, {0, PERIOD}}, NULL);

    for (long lines = 0;; lines++) {
        printf("%ld\n", lines);
        fflush(stdout);
        if (!fgets(line, sizeof(line), stdin))
            break;
        line[strcspn(line, "\n")] = '\0';
        obey(line, expected);
    }

    sigprocmask(SIG_BLOCK, NULL, &alarm);
    check(!ferror(stdin) && !sigismember(&alarm, SIGTERM), "the main thread");
    _exit(0);
}
