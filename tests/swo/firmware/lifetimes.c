/*
 * Two tasks that come and go by turns in one control block, and one that never gets to run. The
 * block's layout is not the usual one.
 */
#define NAME_PADDING 5
#include "scheduler.h"

volatile uint32_t sink;

static TCB_t boss, worker, spinner, starved;
static task_stack boss_stack, worker_stack, spinner_stack, starved_stack;

NOINLINE void run_first(void)
{
    for (uint32_t start = xTickCount; xTickCount - start < 8;)
        sink++;
}

NOINLINE void run_second(void)
{
    for (uint32_t start = xTickCount; xTickCount - start < 8;)
        sink--;
}

static void run_boss(void)
{
    for (;;) {
        task_create(&worker, "first", run_first, 2, worker_stack);
        task_delay(10);
        task_create(&worker, "second", run_second, 2, worker_stack);
        task_delay(10);
    }
}

static void spin(void)
{
    for (;;)
        sink = 0;
}

int main(void)
{
    task_create(&boss, "boss", run_boss, 3, boss_stack);
    task_create(&spinner, "spinner", spin, 1, spinner_stack);
    task_create(&starved, "starved", spin, 0, starved_stack);
    scheduler_start(80000);
    return 0;
}
