/* Scenes whose system calls are known. The first argument names one, and the second is its size. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4
#define FUTURE_CALL 1000

static long size;
static char **rest;
static int ends[2];

static void *call_often(void *unused)
{
    for (long i = 0; i < size; i++)
        syscall(SYS_getppid);
    return unused;
}

static void errors(void)
{
    for (long i = 0; i < size; i++) {
        syscall(SYS_fchdir, -1);
        syscall(SYS_chdir, "/no/such/folder");
        syscall(SYS_chdir, "/no/such/folder");
        syscall(SYS_chdir, "/dev/null");
        syscall(SYS_chdir, ".");
        syscall(FUTURE_CALL);
    }
}

static void threads(void)
{
    pthread_t all[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, call_often, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

static void children(void)
{
    for (long i = 0; i < size; i++) {
        if (fork() == 0)
            _exit(syscall(SYS_getppid) < 0);
        wait(NULL);
    }
}

/* The grandchild starts only when both its elders are gone. */
static void orphan(void)
{
    char byte;

    if (pipe(ends) != 0 || fork() != 0 || fork() != 0)
        return;
    close(ends[1]);
    if (read(ends[0], &byte, 1) == 0)
        call_often(NULL);
}

static void *run_again(void *unused)
{
    execl("/proc/self/exe", "scenes", "threads", "10", NULL);
    return unused;
}

static void exec_from_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, run_again, NULL);
    pthread_join(thread, NULL);
}

static void ignore(int number)
{
    (void)number;
}

static void signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
    for (long i = 0; i < size; i++)
        raise(SIGUSR1);
}

static void feed(int number)
{
    if (write(ends[1], &number, 1) != 1)
        abort();
}

static void *interrupt_read(void *reader)
{
    for (long number = -1; number != SYS_readv;) {
        char line[32] = "";
        int file = open("/proc/self/syscall", O_RDONLY);
        number = read(file, line, sizeof(line) - 1) > 0 ? strtol(line, NULL, 10) : -1;
        close(file);
    }
    pthread_kill(*(pthread_t *)reader, SIGUSR1);
    return NULL;
}

/* One readv, interrupted once. */
static void restart(void)
{
    pthread_t self = pthread_self();
    pthread_t thread;
    char byte;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = feed, .sa_flags = SA_RESTART}, NULL);
    if (pipe(ends) != 0 || pthread_create(&thread, NULL, interrupt_read, &self) != 0 ||
        syscall(SYS_readv, ends[0], &(struct iovec){&byte, 1}, 1) != 1)
        abort();
    pthread_join(thread, NULL);
}

static void install(struct sock_filter *filter, size_t length)
{
    struct sock_fprog program = {(unsigned short)length, filter};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        abort();
}

static void refused(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    syscall(SYS_getppid);
    install(filter, sizeof(filter) / sizeof(*filter));
    call_often(NULL);
}

/* A wrapper. Its filters allow everything, but read an argument, so the kernel cannot cache that.
 */
static void long_filter(void)
{
    static struct sock_filter filter[BPF_MAXINSNS / 2];
    size_t length = sizeof(filter) / sizeof(*filter);

    filter[0] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    for (size_t i = 1; i + 1 < length; i++)
        filter[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 1000003);
    filter[length - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    for (long i = 0; i < size; i++)
        install(filter, length);
    execvp(rest[0], rest);
    abort();
}

/* Each sleeps for a millisecond longer than the last. */
static void sleeps(void)
{
    for (long i = 1; i <= size; i++)
        clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = i * 1000000}, NULL);
}

/* One long enough for its square to need more than 64 bits, and one short. */
static void long_sleep(void)
{
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_sec = size}, NULL);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1}, NULL);
}

static void *call_on_cue(void *unused)
{
    char byte;

    while (write(STDOUT_FILENO, "\n", 1) == 1 &&
           syscall(SYS_readv, STDIN_FILENO, &(struct iovec){&byte, 1}, 1) == 1)
        call_often(NULL);
    return unused;
}

/* Prints a line whenever it is waiting for one. */
static void cued(void)
{
    call_on_cue(NULL);
}

/* The same, in a thread of a child. */
static void cued_below(void)
{
    pthread_t thread;

    if (fork() == 0 && pthread_create(&thread, NULL, call_on_cue, NULL) == 0)
        pthread_join(thread, NULL);
    wait(NULL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"errors", errors},         {"threads", threads},
        {"children", children},     {"orphan", orphan},
        {"signals", signals},       {"exec-from-thread", exec_from_thread},
        {"restart", restart},       {"refused", refused},
        {"sleeps", sleeps},         {"long-filter", long_filter},
        {"long-sleep", long_sleep}, {"cued", cued},
        {"cued-below", cued_below},
    };

    for (size_t i = 0; count > 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(scenes[i].name, arguments[1]) == 0) {
            size = strtol(arguments[2], NULL, 10);
            rest = arguments + 3;
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
