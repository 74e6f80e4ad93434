/*
 * stages: parses, sorts and hashes batches of numbers. -DPERCENT=110 makes `parse` do a tenth more.
 * stages load: competes for a processor and its caches in bursts of random length, for ever.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PERCENT
#define PERCENT 100
#endif

#define BATCHES 4
#define NUMBERS 4096
#define DIGITS 9
#define LOAD_MEMORY (64 << 20)
#define CACHE_LINE 64

#define STAGE __attribute__((noinline, aligned(64)))

static char text[NUMBERS * (DIGITS + 1)];
static uint32_t numbers[NUMBERS];
static volatile int percent = PERCENT; /* so that both builds have the same code */

STAGE static void parse(void)
{
    for (int pass = 0; pass < 4 * percent; pass++) {
        const volatile char *next = text;
        for (size_t i = 0; i < NUMBERS; i++, next++) {
            uint32_t number = 0;
            for (; *next != ' '; next++)
                number = 10 * number + (uint32_t)(*next - '0');
            numbers[i] = number;
        }
    }
}

static int compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

STAGE static void sort(void)
{
    for (int pass = 0; pass < 20; pass++) {
        for (size_t i = 0; i < NUMBERS; i++)
            numbers[i] *= 2654435761U;
        qsort(numbers, NUMBERS, sizeof(*numbers), compare);
    }
}

STAGE static uint64_t hash(uint64_t state)
{
    for (int pass = 0; pass < 1500; pass++) {
        for (size_t i = 0; i < NUMBERS; i++)
            state = (state ^ numbers[i]) * 1099511628211U;
    }
    return state;
}

static _Noreturn void compete(void)
{
    static volatile char memory[LOAD_MEMORY];

    srandom((unsigned)getpid());
    for (size_t at = 0;; usleep((useconds_t)(random() % 100000))) {
        for (long steps = random() % 40000000; steps > 0; steps--) {
            at = (at + CACHE_LINE) % LOAD_MEMORY;
            memory[at]++;
        }
    }
}

int main(int count, char **arguments)
{
    uint64_t state = 0;

    if (count > 1 && strcmp(arguments[1], "load") == 0)
        compete();

    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = (char)(i % (DIGITS + 1) == DIGITS ? ' ' : '0' + random() % 10);
    for (int batch = 0; batch < BATCHES; batch++) {
        parse();
        sort();
        state = hash(state);
    }
    return state == 0;
}
