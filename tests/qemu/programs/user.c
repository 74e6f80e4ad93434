/* A Linux program with no C library. A store in the middle of a block faults, and is retried. */
#include "work.h"

#ifndef ROUNDS
#define ROUNDS 100
#endif

#define SIGSEGV 11
#define SA_SIGINFO 4
#define SA_RESTORER 0x04000000
#define READ_AND_WRITE 3

#define QUOTE(text) #text
#define NUMBER(name) QUOTE(name)
#define FUNCTION(name, body)                                                           \
    ".globl " #name "\n.type " #name ", %function\n" #name ":\n" body "\n.size " #name \
    ", . - " #name "\n"

/* The number comes last, so that the other arguments are already in place. */
long system_call(long a, long b, long c, long d, long number);
void restorer(void);

#if defined(__x86_64__)
enum {
    EXIT = 60,
    SIGACTION = 13,
    MPROTECT = 10
};
#define CALL "mov %rcx, %r10; mov %r8, %rax; syscall; ret"
#define RESTORE "mov $15, %eax; syscall"
#elif defined(__i386__)
enum {
    EXIT = 1,
    SIGACTION = 174,
    MPROTECT = 125
};
#define CALL                                                                            \
    "push %ebx; push %esi; mov 12(%esp), %ebx; mov 16(%esp), %ecx; mov 20(%esp), %edx;" \
    "mov 24(%esp), %esi; mov 28(%esp), %eax; int $0x80; pop %esi; pop %ebx; ret"
#define RESTORE "mov $173, %eax; int $0x80"
#elif defined(__arm__)
enum {
    EXIT = 1,
    SIGACTION = 174,
    MPROTECT = 125
};
#define CALL "push {r7, lr}; ldr r7, [sp, #8]; svc 0; pop {r7, pc}"
#define RESTORE "movs r7, #173; svc 0"
#elif defined(__aarch64__)
enum {
    EXIT = 93,
    SIGACTION = 134,
    MPROTECT = 226
};
#define CALL "mov x8, x4; svc 0; ret"
#define RESTORE "mov x8, 139; svc 0"
#else
enum {
    EXIT = 93,
    SIGACTION = 134,
    MPROTECT = 226
};
#define CALL "mv a7, a4; ecall; ret"
#define RESTORE "li a7, 139; ecall"
#endif

__asm__(".text\n" FUNCTION(system_call, CALL) FUNCTION(restorer, RESTORE));

static volatile unsigned guarded[1024] __attribute__((aligned(4096)));

KEPT static void on_fault(void)
{
    system_call((long)guarded, sizeof(guarded), READ_AND_WRITE, 0, MPROTECT);
    sink++;
}

KEPT static void touch(void)
{
    sink = 1;
    guarded[0] = sink;
    sink = 2;
    sink = 3;
}

KEPT static void fill(void)
{
#if defined(__x86_64__) || defined(__i386__)
    volatile unsigned *place = guarded;
    long count = 50;
    __asm__ volatile("rep stosb" : "+D"(place), "+c"(count) : "a"(0) : "memory");
#endif
}

KEPT void _start(void) /* NOLINT */
{
#ifdef __riscv
    static const long action[5] = {(long)on_fault, SA_SIGINFO};
#else
    static const long action[5] = {(long)on_fault, SA_SIGINFO | SA_RESTORER, (long)restorer};
#endif

#ifndef CRASHES
    system_call(SIGSEGV, (long)action, 0, 8, SIGACTION);
#endif
    for (sink = 0; guarded[1] < 3; guarded[1]++) {
        work(ROUNDS);
        system_call((long)guarded, sizeof(guarded), 1, 0, MPROTECT);
        touch();
    }
    fill();
    system_call(0, 0, 0, 0, EXIT);
    sink = 0;
}
