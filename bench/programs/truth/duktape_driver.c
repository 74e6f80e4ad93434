/* Duktape builds, sorts and serialises objects, and matches text. */
#include "workload.h"

#include <duktape.h>

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

/* Far from anything that the system maps. */
#define HEAP_SPACING (UINT64_C(64) << 30)

static const char script[] =
    "(function (seed) {"
    "    var items = [];"
    "    for (var i = 0; i < 500; i++) {"
    "        seed = (seed * 16807) % 2147483647;"
    "        items.push({id: i, score: seed % 1000, name: 'item ' + seed % 9973, tags: [i, seed]});"
    "    }"
    "    items.sort(function (a, b) { return a.score - b.score || a.id - b.id; });"
    "    return JSON.parse(JSON.stringify(items)).filter(function (item) {"
    "        return /^item \\d+$/.test(item.name);"
    "    }).length;"
    "})";

/* Duktape's sort takes random pivots, which it seeds from the time. */
int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    (void)zone;
    *time = (struct timeval){0};
    return 0;
}

/* Hashes and pivots are also seeded from the first block's address, so that is fixed. */
static void *allocate(void *first_block, size_t size)
{
    static _Atomic uint64_t heaps;
    void **first = first_block;
    if (*first)
        return malloc(size);

    *first = mmap((void *)(uintptr_t)(++heaps * HEAP_SPACING), size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (*first == MAP_FAILED)
        abort();
    return *first;
}

static void *reallocate(void *first_block, void *block, size_t size)
{
    (void)first_block;
    return realloc(block, size);
}

static void release(void *first_block, void *block)
{
    if (block != *(void **)first_block)
        free(block);
}

void workload(int rounds)
{
    void *first_block = NULL;
    duk_context *context = duk_create_heap(allocate, reallocate, release, &first_block, NULL);

    duk_eval_string(context, script);
    for (int round = 1; round <= rounds; round++) {
        duk_dup_top(context);
        duk_push_int(context, round);
        duk_call(context, 1);
        if (duk_get_int(context, -1) != 500)
            abort();
        duk_pop(context);
    }
    duk_destroy_heap(context);
}
