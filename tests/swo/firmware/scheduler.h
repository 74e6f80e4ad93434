/*
 * A preemptive scheduler for one file to include. What a tool looks at has FreeRTOS's names and
 * layout: the task's control block, the lists, the pointer to the current task, and the trace
 * hooks. Define any hooks before including it. With NAME_PADDING, the name lies further into the
 * block.
 */
#ifndef FIRMWARE_SCHEDULER_H
#define FIRMWARE_SCHEDULER_H

#include "board.h"

#define PRIORITIES 4
#define STACK_WORDS 128
#define NAME_SIZE 16

#define ICSR (*(volatile uint32_t *)0xe000ed04)
#define SHPR3 (*(volatile uint32_t *)0xe000ed20)
#define PENDSVSET (1U << 28)
#define LOWEST_PRIORITIES 0xffff0000U
#define KERNEL_MASK 0x80
#define THUMB_STATE (1U << 24)

#ifndef traceTASK_CREATE
#define traceTASK_CREATE(task)
#endif
#ifndef traceMOVED_TASK_TO_READY_STATE
#define traceMOVED_TASK_TO_READY_STATE(task)
#endif
#ifndef traceTASK_DELAY
#define traceTASK_DELAY()
#endif
#ifndef traceTASK_DELETE
#define traceTASK_DELETE(task)
#endif
#ifndef traceTASK_SWITCHED_OUT
#define traceTASK_SWITCHED_OUT()
#endif
#ifndef traceTASK_SWITCHED_IN
#define traceTASK_SWITCHED_IN()
#endif

/* NOLINTBEGIN(readability-identifier-naming) */
#define listIS_CONTAINED_WITHIN(list, item) ((item)->pxContainer == (list))

struct xLIST_ITEM {
    uint32_t xItemValue; /* the tick at which to wake */
    struct xLIST_ITEM *volatile pxNext;
    struct xLIST_ITEM *volatile pxPrevious;
    void *pvOwner;
    struct xLIST *volatile pxContainer;
};

struct xMINI_LIST_ITEM {
    uint32_t xItemValue;
    struct xLIST_ITEM *volatile pxNext;
    struct xLIST_ITEM *volatile pxPrevious;
};

struct xLIST {
    volatile uint32_t uxNumberOfItems;
    struct xLIST_ITEM *pxIndex;
    struct xMINI_LIST_ITEM xListEnd;
};

typedef struct tskTaskControlBlock {
    uint32_t *pxTopOfStack;
#ifdef NAME_PADDING
    uint32_t xMPUSettings[NAME_PADDING];
#endif
    struct xLIST_ITEM xStateListItem;
    struct xLIST_ITEM xEventListItem;
    uint32_t uxPriority;
    uint32_t *pxStack;
    char pcTaskName[NAME_SIZE];
} TCB_t;

TCB_t *volatile pxCurrentTCB;
static struct xLIST pxReadyTasksLists[PRIORITIES];
static struct xLIST xDelayedTaskList1;
static struct xLIST xTasksWaitingTermination;
static volatile uint32_t xTickCount;
/* NOLINTEND(readability-identifier-naming) */

typedef uint32_t task_stack[STACK_WORDS] __attribute__((aligned(8)));

static inline void mask_interrupts(uint32_t mask)
{
    __asm__ volatile("msr basepri, %0\n isb" : : "r"(mask) : "memory");
}

static inline struct xLIST_ITEM *end_of(struct xLIST *list)
{
    struct xLIST_ITEM *end = (struct xLIST_ITEM *)&list->xListEnd;

    /* It is shorter than an item, which the compiler is not to know. */
    __asm__("" : "+r"(end) : : "memory");
    return end;
}

static void move_to(struct xLIST *list, TCB_t *task)
{
    struct xLIST_ITEM *item = &task->xStateListItem;
    struct xLIST_ITEM *end = end_of(list);

    if (item->pxContainer) {
        item->pxPrevious->pxNext = item->pxNext;
        item->pxNext->pxPrevious = item->pxPrevious;
        item->pxContainer->uxNumberOfItems--;
        item->pxContainer = 0;
    }
    if (!list->pxIndex)
        list->pxIndex = end->pxNext = end->pxPrevious = end;

    item->pxNext = end;
    item->pxPrevious = end->pxPrevious;
    end->pxPrevious->pxNext = item;
    end->pxPrevious = item;
    item->pxContainer = list;
    list->uxNumberOfItems++;
}

static void make_ready(TCB_t *task)
{
    traceMOVED_TASK_TO_READY_STATE(task);
    move_to(&pxReadyTasksLists[task->uxPriority], task);
}

/* Takes the current task out of the running, and returns when it runs again. */
static void leave_for(struct xLIST *list)
{
    move_to(list, pxCurrentTCB);
    ICSR = PENDSVSET;
    mask_interrupts(0);
}

NOINLINE void task_delay(uint32_t ticks)
{
    mask_interrupts(KERNEL_MASK);
    traceTASK_DELAY();
    pxCurrentTCB->xStateListItem.xItemValue = xTickCount + ticks;
    leave_for(&xDelayedTaskList1);
}

/* A task's function returns to here. Its block and stack can then be used again. */
NOINLINE void task_exit(void)
{
    mask_interrupts(KERNEL_MASK);
    traceTASK_DELETE(pxCurrentTCB);
    leave_for(&xTasksWaitingTermination);
}

NOINLINE void task_create(TCB_t *task, const char *name, void (*function)(void), uint32_t priority,
                          uint32_t *stack)
{
    uint32_t *top = stack + STACK_WORDS;

    /* As PendSV leaves it: r4 to r11, and then the exception's frame. */
    top[-1] = THUMB_STATE;
    top[-2] = (uint32_t)function & ~1U;
    top[-3] = (uint32_t)task_exit;
    task->pxTopOfStack = top - 16;
    task->pxStack = stack;
    task->uxPriority = priority;
    task->xStateListItem.pvOwner = task;
    for (unsigned i = 0; i < NAME_SIZE; i++, name += *name != 0)
        task->pcTaskName[i] = *name;

    mask_interrupts(KERNEL_MASK);
    traceTASK_CREATE(task);
    make_ready(task);
    mask_interrupts(0);
}

/* Some task must always be ready. Those of one priority take turns. */
__attribute__((used)) NOINLINE void vTaskSwitchContext(void) /* NOLINT */
{
    struct xLIST *list = &pxReadyTasksLists[PRIORITIES - 1];

    if (pxCurrentTCB) {
        traceTASK_SWITCHED_OUT();
    }
    while (!list->uxNumberOfItems)
        list--;

    TCB_t *next = end_of(list)->pxNext->pvOwner;
    if (list->uxNumberOfItems > 1)
        move_to(list, next);
    pxCurrentTCB = next;
    traceTASK_SWITCHED_IN();
}

void tick_handler(void)
{
    struct xLIST_ITEM *item = end_of(&xDelayedTaskList1)->pxNext;

    xTickCount++;
#ifdef LAST_TICK
    if (xTickCount == LAST_TICK)
        __asm__ volatile("bkpt");
#endif
    for (uint32_t left = xDelayedTaskList1.uxNumberOfItems; left; left--) {
        struct xLIST_ITEM *next = item->pxNext;
        if (item->xItemValue == xTickCount)
            make_ready(item->pvOwner);
        item = next;
    }
    ICSR = PENDSVSET;
}

#define RESUME_CURRENT_TASK                                                       \
    "ldr r0, =pxCurrentTCB\n ldr r0, [r0]\n ldr r0, [r0]\n ldmia r0!, {r4-r11}\n" \
    "msr psp, r0\n mvn lr, #2\n bx lr\n .ltorg\n"

__attribute__((naked)) void svc_handler(void)
{
    __asm__(RESUME_CURRENT_TASK);
}

__attribute__((naked)) void pendsv_handler(void)
{
    __asm__("mrs r0, psp\n stmdb r0!, {r4-r11}\n ldr r1, =pxCurrentTCB\n ldr r1, [r1]\n"
            "str r0, [r1]\n bl vTaskSwitchContext\n" RESUME_CURRENT_TASK);
}

NOINLINE void scheduler_start(uint32_t cycles_a_tick)
{
    SHPR3 = LOWEST_PRIORITIES;
    vTaskSwitchContext();
    board_start_ticks(cycles_a_tick);
    __asm__ volatile("svc 0" : : : "memory");
}

#endif
