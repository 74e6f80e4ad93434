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

struct liveness {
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
    struct liveness *liveness = argument;

    liveness->head.list.next = &liveness->entry;
    liveness->head.futex_offset = (long)((uintptr_t)liveness->word - (uintptr_t)&liveness->entry);
    liveness->entry.next = &liveness->head.list;
    __atomic_store_n(liveness->word, (uint32_t)gettid(), __ATOMIC_RELEASE);
    syscall(SYS_set_robust_list, &liveness->head, sizeof(liveness->head));

    sem_post(&liveness->is_held);
    wait_for(&liveness->may_end);
    return NULL;
}

struct liveness *liveness_hold(uint32_t *word)
{
    struct liveness *liveness = memory_new(struct liveness);

    liveness->word = word;
    sem_init(&liveness->is_held, 0, 0);
    sem_init(&liveness->may_end, 0, 0);
    if (pthread_create(&liveness->thread, NULL, hold, liveness) != 0) {
        free(liveness);
        return NULL;
    }

    wait_for(&liveness->is_held);
    return liveness;
}

void liveness_release(struct liveness *liveness)
{
    if (!liveness)
        return;

    sem_post(&liveness->may_end);
    pthread_join(liveness->thread, NULL);
    free(liveness);
}
