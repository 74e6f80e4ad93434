/*
 * Tasks that preempt each other in one shared function. It leaves the clock at 16 MHz, so that it
 * also runs on QEMU's netduinoplus2. Of every 30 ticks:
 *
 *              running  ready  blocked
 *     sensor      3       0      27
 *     control     6       0      24
 *     logger     13       9       8
 *     idle        8      22       0
 *
 * That is on a fast processor. On the simulator, a loop overruns its tick by up to a quarter.
 */
#include "scheduler.h"

#ifndef CYCLES_A_TICK
#define CYCLES_A_TICK 80000
#endif

/* Each has a loop of its own, so that a profile by function tells the tasks' shares too. */
#define WORK(name)                      \
    NOINLINE void name(uint32_t rounds) \
    {                                   \
        while (rounds--)                \
            sink++;                     \
    }

volatile uint32_t sink;

static TCB_t sensor, control, logger, idle;
static task_stack sensor_stack, control_stack, logger_stack, idle_stack;

WORK(measure)
WORK(steer)
WORK(compress)
WORK(rest)

/* Works until so many ticks have come, however fast the processor is. */
NOINLINE void work_for(uint32_t ticks, void (*work)(uint32_t))
{
    for (uint32_t start = xTickCount; xTickCount - start < ticks;)
        work(200);
}

static void run_sensor(void)
{
    for (;;) {
        work_for(1, measure);
        task_delay(9);
    }
}

static void run_control(void)
{
    for (;;) {
        work_for(2, steer);
        task_delay(8);
    }
}

static void run_logger(void)
{
    for (;;) {
        work_for(9, compress);
        task_delay(4);
    }
}

static void run_idle(void)
{
    for (;;)
        work_for(1, rest);
}

int main(void)
{
    task_create(&sensor, "sensor", run_sensor, 3, sensor_stack);
    task_create(&control, "control", run_control, 2, control_stack);
    task_create(&logger, "logger", run_logger, 1, logger_stack);
    task_create(&idle, "idle", run_idle, 0, idle_stack);
    scheduler_start(CYCLES_A_TICK);
    return 0;
}
