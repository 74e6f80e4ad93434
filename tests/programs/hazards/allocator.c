/* A program with its own allocator, which the loader and exiting threads call too. */
#include "hazard.h"

#define ALIGNMENT 16

static char heap[1 << 24] __attribute__((aligned(ALIGNMENT)));
static size_t used;
static long allocations;

TRACED void *malloc(size_t size)
{
    size_t length = ALIGNMENT + ((size + ALIGNMENT - 1) & -ALIGNMENT);
    char *block = heap + __atomic_fetch_add(&used, length, __ATOMIC_RELAXED);

    __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
    *(size_t *)(void *)block = size;
    return block + ALIGNMENT;
}

TRACED void free(void *memory)
{
    (void)memory;
    WORK();
}

TRACED void *calloc(size_t count, size_t size)
{
    void *(*volatile allocate)(size_t) = malloc;
    return allocate(count * size);
}

TRACED void *realloc(void *memory, size_t size)
{
    size_t old = memory ? *(size_t *)(void *)((char *)memory - ALIGNMENT) : 0;
    void *larger = malloc(size);

    return memory ? memcpy(larger, memory, old < size ? old : size) : larger;
}

TRACED void *one_leaf(void *argument)
{
    leaf();
    return argument;
}

/* The shared buffer is left out: it grows if the recorder is slow to see that threads have ended.
 */
UNTRACED long private_pages(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[100] = "";

    insist(file && fgets(line, sizeof(line), file), "statm");
    fclose(file);

    const char *data = line;
    REPEAT(5)
        data = strchr(data, ' ') + 1;
    return number(data);
}

TRACED void frees_after_exit(void)
{
    run_threads(1, one_leaf);
    long before = private_pages();

    REPEAT(1999)
        run_threads(1, one_leaf);
    insist(private_pages() - before < 4096, "address space");
}

TRACED void no_extra_allocations(void)
{
    pthread_key_t key;

    REPEAT(40)
        pthread_key_create(&key, NULL);
    run_threads(1, one_leaf);

    long before = allocations;
    run_threads(1, one_leaf);
    printf("%ld\n", allocations - before);
    fflush(stdout);
}

PLAY(SCENE(frees_after_exit), SCENE(no_extra_allocations))
