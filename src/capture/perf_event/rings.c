#include "capture/perf_event/rings.h"

#include "base/units.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define WAKEUPS_AT_ONCE 64

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static const struct perf_ring *ring_of(const struct perf_rings *rings, uint32_t cpu)
{
    vector_each(ring, &rings->rings) {
        if (ring->cpu == cpu)
            return ring;
    }
    return NULL;
}

static void unmap_rings(struct perf_rings *rings)
{
    vector_each(ring, &rings->rings)
        munmap(ring->control, page_size() + ring->size);
    rings->rings.count = 0;
}

/* Maps all or none, so that the first processors cannot use up the allowance. Returns an errno. */
static int map_rings(struct perf_rings *rings, const perf_event *event, size_t size)
{
    vector_each(instance, event) {
        if (ring_of(rings, instance->cpu))
            continue;

        void *control = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED,
                             instance->descriptor, 0);
        if (control == MAP_FAILED) {
            int failure = errno;
            unmap_rings(rings);
            return failure;
        }
        vector_push(&rings->rings,
                    (struct perf_ring){instance->descriptor, instance->cpu, control, size});
    }
    return 0;
}

static bool create_rings(struct perf_rings *rings, const perf_event *event, size_t wanted,
                         struct error *error)
{
    size_t size = page_size();
    while (size < MIN(wanted, GIBIBYTE))
        size *= 2;

    int failure;
    while ((failure = map_rings(rings, event, size)) && size > page_size())
        size /= 2;
    if (failure) {
        errno = failure;
        error_set_system(error, "cannot map a perf ring");
        return error_advise(error, "raise kernel.perf_event_mlock_kb or `ulimit -l`");
    }

    /* Edge-triggered, because an event whose thread has ended stays ready for ever. */
    rings->wakeup = epoll_create1(EPOLL_CLOEXEC);
    vector_each(ring, &rings->rings) {
        if (epoll_ctl(rings->wakeup, EPOLL_CTL_ADD, ring->descriptor,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET}) != 0)
            return error_set_system(error, "cannot wait for a perf ring");
    }
    return true;
}

bool perf_rings_attach(struct perf_rings *rings, const perf_event *event, size_t size,
                       struct error *error)
{
    if (!rings->rings.count && !create_rings(rings, event, size, error))
        return false;

    vector_each(instance, event) {
        const struct perf_ring *ring = ring_of(rings, instance->cpu);
        if (!ring)
            return error_set(error, ERROR_SYSTEM, "processor %u has no perf ring", instance->cpu);
        if (ring->descriptor != instance->descriptor &&
            ioctl(instance->descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0)
            return error_set_system(error, "cannot share a perf ring");
    }
    return true;
}

static void drain_ring(struct perf_rings *rings, const struct perf_ring *ring,
                       const struct perf_event_attr *attributes, struct perf_order *order)
{
    /* Acquire: the records before the head are then whole. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    const uint8_t *data = (const uint8_t *)ring->control + page_size();
    struct perf_record record;

    for (uint64_t tail = ring->control->data_tail; tail < head;) {
        size_t start = tail & (ring->size - 1);
        struct bytes rest = bytes_over(data + start, MIN(head - tail, ring->size - start));
        if (!perf_record_take(&rest, &record)) {
            size_t wrapped = MIN(head - tail - bytes_left(&rest), UINT16_MAX);
            rings->unwrapped.count = 0;
            buffer_put(&rings->unwrapped, rest.next, bytes_left(&rest));
            buffer_put(&rings->unwrapped, data, wrapped);
            rest = buffer_bytes(&rings->unwrapped);
            if (!perf_record_take(&rest, &record))
                break;
        }

        record.attributes = attributes;
        perf_order_add(order, &record);
        tail += sizeof(struct perf_event_header) + bytes_left(&record.body);
    }

    /* Release: the kernel may overwrite them only after they have been read. */
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

void perf_rings_drain(struct perf_rings *rings, const struct perf_event_attr *attributes,
                      struct perf_order *order)
{
    struct epoll_event wakeups[WAKEUPS_AT_ONCE];

    if (rings->wakeup > 0)
        epoll_wait(rings->wakeup, wakeups, WAKEUPS_AT_ONCE, 0);
    vector_each(ring, &rings->rings)
        drain_ring(rings, ring, attributes, order);
}

void perf_rings_free(struct perf_rings *rings)
{
    unmap_rings(rings);
    if (rings->wakeup > 0)
        close(rings->wakeup);
    vector_free(&rings->rings);
    vector_free(&rings->unwrapped);
}
