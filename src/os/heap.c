#include "os/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__

#define HUGE_SIZE (32 << 20)
#define LARGEST_IN_HEAP (4 << 20)
#define USUAL_TOP_PAD (128 << 10)

void heap_use_huge_pages(void)
{
    uintptr_t start = (uintptr_t)sbrk(0) & -(uintptr_t)sysconf(_SC_PAGESIZE);

    /* All threads are to use the one heap, and it is to keep what it gains here. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_SIZE);

    /* A request that does not fit grows the heap, by the padding as well. */
    mallopt(M_TOP_PAD, HUGE_SIZE);
    void *volatile request = malloc(LARGEST_IN_HEAP / 2);
    free(request);
    mallopt(M_TOP_PAD, USUAL_TOP_PAD);

    madvise((void *)start, (uintptr_t)sbrk(0) - start, MADV_HUGEPAGE);
}

#else

void heap_use_huge_pages(void)
{
}

#endif
