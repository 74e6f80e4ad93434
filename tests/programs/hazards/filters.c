/* seccomp filters that kill for any system call that the program itself does not make. */
#include "hazard.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* From <linux/filter.h> and <linux/seccomp.h>, which musl-gcc does not see. */
#define LOAD_WORD 0x20
#define JUMP_IF_EQUAL 0x15
#define RETURN 0x06
#define ALLOW 0x7fff0000U
#define KILL_PROCESS 0x80000000U
#define SET_MODE_FILTER 1
#define ALL_THREADS 1

struct rule {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t operand;
};

#define MOST_RULES 64
#define TO_END SYS_write, SYS_exit_group
#define TO_END_THREAD SYS_exit, SYS_rt_sigprocmask, SYS_madvise, SYS_futex, SYS_munmap, SYS_brk

static pthread_barrier_t filtered;

/* The filter itself goes in with no help from the C library. */
UNTRACED void allow_only(const int *numbers, size_t count, long flags)
{
    struct rule rules[MOST_RULES] = {{LOAD_WORD}};
    struct {
        unsigned short count;
        struct rule *rules;
    } program = {1, rules};
    long result = SYS_seccomp;

    for (size_t i = 0; i < count; i++) {
        rules[program.count++] = (struct rule){JUMP_IF_EQUAL, 0, 1, (uint32_t)numbers[i]};
        rules[program.count++] = (struct rule){RETURN, 0, 0, ALLOW};
    }
    rules[program.count++] = (struct rule){RETURN, 0, 0, KILL_PROCESS};

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SET_MODE_FILTER), "S"(flags), "d"(&program)
                     : "rcx", "r11", "memory");
    insist(result == 0, "seccomp");
}

#define ALLOW_ONLY(flags, ...) \
    allow_only((const int[]){__VA_ARGS__}, COUNT_OF(((const int[]){__VA_ARGS__})), flags)

TRACED void full_buffer(void)
{
    ALLOW_ONLY(0, TO_END);
    leaves(1000000);
}

TRACED void *filter_and_work(void *argument)
{
    ALLOW_ONLY(0, TO_END_THREAD);
    leaves(100000);
    return argument;
}

TRACED void one_thread(void)
{
    REPEAT(3)
        run_threads(1, filter_and_work);
}

#define SANDBOXES 24

TRACED void *work_without_futex(void *argument)
{
    static int finished;

    pthread_barrier_wait(&filtered);
    ALLOW_ONLY(0, TO_END, SYS_exit);
    leaves(50000);
    if (__atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST) == SANDBOXES)
        _exit(0);
    syscall(SYS_exit, 0);
    return argument;
}

TRACED void many_threads(void)
{
    pthread_barrier_init(&filtered, NULL, SANDBOXES);
    run_threads(SANDBOXES, work_without_futex);
}

TRACED void *work(void *argument)
{
    leaves(100000);
    return argument;
}

TRACED void new_threads(void)
{
    ALLOW_ONLY(0, TO_END, TO_END_THREAD, SYS_clone, SYS_clone3, SYS_mmap, SYS_mprotect, SYS_rseq,
               SYS_set_robust_list, SYS_rt_sigaction, SYS_getrandom, SYS_membarrier);
    run_threads(2, work);
}

UNTRACED void *work_once_filtered(void *argument)
{
    pthread_barrier_wait(&filtered);
    pthread_barrier_wait(&filtered);
    return work(argument);
}

/* The thread's first probe comes after another thread has given it a filter. */
TRACED void from_another_thread(void)
{
    pthread_t thread;

    pthread_barrier_init(&filtered, NULL, 2);
    pthread_create(&thread, NULL, work_once_filtered, NULL);
    pthread_barrier_wait(&filtered);
    ALLOW_ONLY(ALL_THREADS, TO_END, TO_END_THREAD);
    pthread_barrier_wait(&filtered);
    pthread_join(thread, NULL);
}

TRACED void new_process(void)
{
    ALLOW_ONLY(0, TO_END, SYS_clone, SYS_fork, SYS_set_robust_list, SYS_rt_sigprocmask, SYS_wait4,
               SYS_gettid, SYS_set_tid_address);
    if (fork() == 0) {
        leaves(100000);
        _exit(0);
    }
    reap_children();
}

TRACED void after_launcher(void)
{
    leaves(100000);
}

/* Allows what loading a program takes, and then is that program. */
TRACED void launcher(void)
{
    ALLOW_ONLY(0, TO_END, SYS_execve, SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_access,
               SYS_open, SYS_openat, SYS_close, SYS_read, SYS_pread64, SYS_fstat, SYS_newfstatat,
               SYS_fcntl, SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
               SYS_prlimit64, SYS_getrandom, SYS_readlink, SYS_uname);
    execl("/proc/self/exe", "app", "after_launcher", NULL);
}

PLAY(SCENE(full_buffer), SCENE(one_thread), SCENE(many_threads), SCENE(new_threads),
     SCENE(from_another_thread), SCENE(new_process), SCENE(launcher), SCENE(after_launcher))
