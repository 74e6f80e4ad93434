/*
 * A scheduler and two fibers, which switch in the way that -DWAY names. Every side switches through
 * transfer(), so only the returns that come later tell which of them goes on.
 */
#undef _FORTIFY_SOURCE /* its longjmp refuses another stack */
#include <limits.h>
#include <setjmp.h>
#include <stddef.h>
#include <ucontext.h>

#define APART __attribute__((noinline))
#define ROUNDS 12
#define STACK_WORDS 8192

enum way {
    BY_JUMP,
    BY_RETURN,
    BY_CALL, /* a fiber's first function is called on its new stack */
    BY_SWAPCONTEXT,
    BY_LONGJMP,
};

#ifndef WAY
#define WAY BY_JUMP
#endif
#ifndef SHARE_A_LOOP
#define SHARE_A_LOOP 0
#endif

struct fiber {
    void *stack[STACK_WORDS];
    void *pointer;
    void (*entry)(void); /* until it has begun */
    ucontext_t context;
    jmp_buf place;
} __attribute__((aligned(16)));

static enum way way = WAY;
static struct fiber scheduler, fibers[2];
static volatile int sink;

#define ROUTINE(name, body)                                                                      \
    __asm__(".text; .type " #name ", @function; " #name ": push %rbx; push %rbp; "               \
            "push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp;" body \
            "; .size " #name ", . - " #name)
#define RESTORE "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; "
#define SAVED_REGISTERS 6

void switch_by_jump(void **save, void *to);
void switch_by_return(void **save, void *to);
void start_by_call(void **save, void *to, void (*entry)(void));
ROUTINE(switch_by_jump, RESTORE "pop %rax; jmp *%rax");
ROUTINE(switch_by_return, RESTORE "ret");
ROUTINE(start_by_call, "call *%rdx");

APART static void transfer(struct fiber *from, struct fiber *to)
{
    void (*entry)(void) = to->entry;

    to->entry = NULL;
    if (way == BY_JUMP) {
        switch_by_jump(&from->pointer, to->pointer);
    } else if (way == BY_CALL && entry) {
        start_by_call(&from->pointer, to->pointer, entry);
    } else if (way == BY_CALL || way == BY_RETURN) {
        switch_by_return(&from->pointer, to->pointer);
    } else if (way == BY_SWAPCONTEXT) {
        swapcontext(&from->context, &to->context);
    } else if (!_setjmp(from->place)) {
        if (entry)
            setcontext(&to->context);
        _longjmp(to->place, 1);
    }
    sink++;
}

#define WORK(name, amount)                 \
    APART static void name(void)           \
    {                                      \
        for (int i = 0; i < (amount); i++) \
            sink++;                        \
    }

WORK(produce, 5)
WORK(consume, 7)
WORK(account, 9)

/* It loads the stack pointer too, and switches nothing. */
APART static void scratch(int size)
{
    for (int i = 0; i < 2; i++) {
        volatile char bytes[size + i];
        bytes[0] = 1;
        sink += bytes[0];
    }
}

APART static void wait_turn(struct fiber *self)
{
    transfer(self, &scheduler);
    sink++;
}

/* Both fibers may wait in this, and never return to show which they are. */
APART static void serve(struct fiber *self, void (*work)(void))
{
    while (sink > INT_MIN) {
        work();
        wait_turn(self);
    }
}

APART static void producer(void)
{
    if (SHARE_A_LOOP)
        serve(&fibers[0], produce);
    for (;;) {
        produce();
        wait_turn(&fibers[0]);
    }
}

APART static void consumer(void)
{
    if (SHARE_A_LOOP)
        serve(&fibers[1], consume);
    for (;;) {
        consume();
        scratch(1 + (sink & 15));
        wait_turn(&fibers[1]);
    }
}

APART static void run(struct fiber *fiber)
{
    transfer(&scheduler, fiber);
    sink++;
}

static void prepare(struct fiber *fiber, void (*entry)(void))
{
    void **top = fiber->stack + STACK_WORDS - SAVED_REGISTERS - 2;

    top[SAVED_REGISTERS] = (void *)entry;
    fiber->pointer = top;
    fiber->entry = entry;
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof(fiber->stack)};
    if (way >= BY_SWAPCONTEXT)
        makecontext(&fiber->context, entry, 0);
}

/* The turns are uneven, so taking the fiber that has waited longest would be wrong. */
int main(void)
{
    prepare(&fibers[0], producer);
    prepare(&fibers[1], consumer);
    for (int i = 0; i < ROUNDS; i++) {
        run(&fibers[i % 3 == 1]);
        account();
    }
    return 0;
}
