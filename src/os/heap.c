#include "os/heap.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __GLIBC__

#define HUGE_PAGE (2 << 20)
#define SMALL_SIZE (512 << 10)
#define HUGE_SIZE (64 << 20)
#define LARGEST_IN_HEAP (4 << 20)
#define USUAL_TOP_PAD (128 << 10)

static bool is_limited(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

void heap_use_huge_pages(void)
{
    /* What is set aside here would count against these. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return;

    /* The heap starts anywhere. Skipping ahead makes every run use the same amount of memory. */
    sbrk((intptr_t)(-((uintptr_t)sbrk(0) + SMALL_SIZE) % HUGE_PAGE));
    char *start = sbrk(0);

    /* All threads are to use the one heap, and it is to keep what it gains here. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, HUGE_SIZE + LARGEST_IN_HEAP);

    /* A request that does not fit grows the heap, by the padding as well. */
    mallopt(M_TOP_PAD, HUGE_SIZE);
    void *volatile request = malloc(SMALL_SIZE / 2);
    free(request);
    mallopt(M_TOP_PAD, USUAL_TOP_PAD);

    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
}

#else

void heap_use_huge_pages(void)
{
}

#endif
