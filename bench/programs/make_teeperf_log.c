/* Writes a TEE-perf log to standard output: make_teeperf_log BYTES THREADS. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTIONS 500
#define FIRST_FUNCTION 0x400000
#define DEEPEST 10
#define MOST_THREADS 8

struct thread {
    uint64_t stack[DEEPEST];
    int depth;
};

static uint64_t dice(uint64_t sides)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + 1;
    return (state >> 33) % sides;
}

/* A random walk, in which each function has two callees. */
static void step(struct thread *thread, uint64_t time, uint64_t *record)
{
    if (thread->depth == DEEPEST || (thread->depth && dice(2))) {
        record[0] = time | UINT64_C(1) << 63;
        record[1] = thread->stack[--thread->depth];
    } else {
        uint64_t caller = thread->depth ? thread->stack[thread->depth - 1] / 64 : 0;
        record[0] = time;
        record[1] = FIRST_FUNCTION + 64 * ((caller * 7 + dice(2)) % FUNCTIONS);
        thread->stack[thread->depth++] = record[1];
    }
}

int main(int count, char **arguments)
{
    static struct thread threads[MOST_THREADS];
    uint64_t size = strtoull(arguments[1], NULL, 10);
    uint64_t thread_count = strtoull(arguments[count - 1], NULL, 10);
    size_t record_size = thread_count > 1 ? 24 : 16;
    uint64_t records = (size - 56) / record_size;
    uint64_t header[] = {0,
                         thread_count > 1 ? 0x80010001 : 0x80000001,
                         0x7f0000000000,
                         1,
                         size,
                         records,
                         FIRST_FUNCTION};
    uint64_t time = 1;

    fwrite(header, sizeof(header), 1, stdout);
    while (records--) {
        uint64_t record[3] = {0, 0, 1 + dice(thread_count)};
        step(&threads[record[2] - 1], time += 1 + dice(30), record);
        fwrite_unlocked(record, record_size, 1, stdout);
    }
    return 0;
}
