/*
 * A robust pthread mutex would do the same, but it keeps list pointers beside its futex word,
 * where the traced program could rewrite them. A thread has one robust list, and the C library
 * owns the lists of ours; so a thread that only sleeps registers a list in private memory.
 */
#include "capture/calls/liveness.h"

#include "base/memory.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lifeline {
    uint32_t *word;
    struct robust_list_head head;
    struct robust_list entry;
    pthread_t thread;
    sem_t is_held;
    sem_t may_end;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *hold(void *argument)
{
    struct lifeline *lifeline = argument;

    lifeline->head.list.next = &lifeline->entry;
    lifeline->head.futex_offset = (long)((uintptr_t)lifeline->word - (uintptr_t)&lifeline->entry);
    lifeline->entry.next = &lifeline->head.list;
    __atomic_store_n(lifeline->word, (uint32_t)gettid(), __ATOMIC_RELEASE);
    syscall(SYS_set_robust_list, &lifeline->head, sizeof(lifeline->head));

    sem_post(&lifeline->is_held);
    wait_for(&lifeline->may_end);
    return NULL;
}

struct lifeline *lifeline_hold(uint32_t *word)
{
    struct lifeline *lifeline = memory_new(struct lifeline);

    lifeline->word = word;
    sem_init(&lifeline->is_held, 0, 0);
    sem_init(&lifeline->may_end, 0, 0);
    if (pthread_create(&lifeline->thread, NULL, hold, lifeline) != 0) {
        free(lifeline);
        return NULL;
    }

    wait_for(&lifeline->is_held);
    return lifeline;
}

void lifeline_release(struct lifeline *lifeline)
{
    if (!lifeline)
        return;

    sem_post(&lifeline->may_end);
    pthread_join(lifeline->thread, NULL);
    free(lifeline);
}
