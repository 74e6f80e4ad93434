#include "capture/perf_event/ring_keeper.h"

#include "base/units.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Past this the rings are left to fill, and the kernel counts what it drops. */
#define MOST_KEPT (64 * MEBIBYTE)
#define FULL_WAIT_MILLISECONDS 5

struct ring_keeper {
    struct perf_rings *rings;
    const struct perf_event_attr *attributes;
    pthread_t thread;
    int stop; /* readable when the thread is to end */

    pthread_mutex_t lock; /* for the rings too */
    struct perf_order kept;
};

static void *keep(void *argument)
{
    struct ring_keeper *keeper = argument;
    struct pollfd waits[] = {{keeper->stop, POLLIN, 0}, {keeper->rings->wakeup, POLLIN, 0}};

    while (!waits[0].revents) {
        pthread_mutex_lock(&keeper->lock);
        bool has_room = keeper->kept.store.count < MOST_KEPT;
        if (has_room)
            perf_rings_drain(keeper->rings, keeper->attributes, &keeper->kept);
        pthread_mutex_unlock(&keeper->lock);

        if (has_room)
            poll(waits, COUNT_OF(waits), -1);
        else
            poll(waits, 1, FULL_WAIT_MILLISECONDS);
    }
    return NULL;
}

struct ring_keeper *ring_keeper_start(struct perf_rings *rings,
                                      const struct perf_event_attr *attributes)
{
    int stop = eventfd(0, EFD_CLOEXEC);
    if (stop < 0)
        return NULL;

    struct ring_keeper *keeper = memory_new(struct ring_keeper);
    *keeper = (struct ring_keeper){rings, attributes, .stop = stop};
    pthread_mutex_init(&keeper->lock, NULL);
    if (pthread_create(&keeper->thread, NULL, keep, keeper) == 0)
        return keeper;

    close(stop);
    free(keeper);
    return NULL;
}

void ring_keeper_drain(struct ring_keeper *keeper, struct perf_order *order)
{
    struct perf_record record;

    pthread_mutex_lock(&keeper->lock);
    struct perf_order kept = keeper->kept;
    keeper->kept = (struct perf_order){0};
    perf_rings_drain(keeper->rings, keeper->attributes, order);
    pthread_mutex_unlock(&keeper->lock);

    while (perf_order_next(&kept, UINT64_MAX, &record))
        perf_order_add(order, &record);
    perf_order_free(&kept);
}

void ring_keeper_stop(struct ring_keeper *keeper)
{
    if (!keeper)
        return;

    eventfd_write(keeper->stop, 1);
    pthread_join(keeper->thread, NULL);
    pthread_mutex_destroy(&keeper->lock);
    perf_order_free(&keeper->kept);
    close(keeper->stop);
    free(keeper);
}
