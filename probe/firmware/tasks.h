/* Gives each task a stack's number, and tells the recorder what it does not yet know of them. */
#ifndef SONDE_FIRMWARE_TASKS_H
#define SONDE_FIRMWARE_TASKS_H

#include "counting.h"

static void tasks_send(uint32_t number)
{
    struct stack *stack = &session.stacks[number];

    if ((stack->unsent & UNSENT_NAME) &&
        ring_note_text(SONDE_RTT_TASK, number, (uint32_t)stack->task, stack->name))
        stack->unsent = UNSENT_STATE;
    if (stack->unsent && ring_note(SONDE_RTT_STATE, number, stack->state))
        stack->unsent = 0;
}

static void tasks_send_switch(void)
{
    if (session.running != session.running_sent && ring_note(SONDE_RTT_SWITCH, session.running, 0))
        session.running_sent = session.running;
}

/* A task that has deleted itself keeps its stack until another runs. */
static uint32_t tasks_find(const void *task, const char *name)
{
    uint32_t vacant = SONDE_RTT_NO_ROOM;

    for (uint32_t number = STACKS; number-- > SONDE_RTT_FIRST_TASK;) {
        const struct stack *stack = &session.stacks[number];

        if (stack->task && (stack->state != SONDE_TASK_DELETED || number == session.running)) {
            if (stack->task == task)
                return number;
        } else {
            vacant = number;
        }
    }

    if (vacant != SONDE_RTT_NO_ROOM) {
        struct stack *stack = &session.stacks[vacant];

        stack->task = task;
        stack->name = name;
        stack->counted = stack->beyond = stack->drift.returned = stack->drift.entered = 0;
        stack->state = 0;
        stack->unsent = UNSENT_NAME;
    }
    return vacant;
}

/* Returns the task's stack. */
static uint32_t tasks_set_state(const void *task, const char *name, uint32_t state)
{
    uint32_t number = tasks_find(task, name);
    if (number == SONDE_RTT_NO_ROOM)
        return number;

    struct stack *stack = &session.stacks[number];
    if (stack->state != state && stack->state != SONDE_TASK_DELETED) {
        stack->state = (uint8_t)state;
        stack->unsent |= UNSENT_STATE;
        tasks_send(number);
    }
    return number;
}

static void tasks_switch(const void *task, const char *name)
{
    counting_send();
    session.task = task;
    session.running =
        (uint8_t)(task ? tasks_set_state(task, name, SONDE_TASK_READY) : SONDE_RTT_NO_TASK);
    tasks_send_switch();
}

#endif
