/* A handler calls the function that it interrupts. The last call is under a seccomp filter. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

static volatile long sink;

__attribute__((noinline)) int echo(int a, const char *text, int b)
{
    sink += b + *text;
    return a;
}

static void handle_alarm(int number)
{
    sink += echo(-number, "handler", number);
}

int main(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    signal(SIGALRM, handle_alarm);
    sink += echo(1, "main", -1);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 2; i < 5000; i++)
        sink += echo(i, "main", -i);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        return 1;
    return echo(5000, "filtered", -5000) != 5000;
}
