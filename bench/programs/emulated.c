/* Work like firmware's: a transform, a checksum and a sort. For Linux, or a bare Cortex-M. */
#include <stdint.h>

#define KEPT __attribute__((noinline))
#define SIZE 256
#define MODULUS 3329
#define ROUNDS 10000

static int16_t values[SIZE];
static volatile uint32_t result;

KEPT static int16_t reduce(int32_t product)
{
    return (int16_t)((product - (int16_t)(product * -3327) * MODULUS) >> 16);
}

KEPT static void transform(void)
{
    for (int length = SIZE / 2; length >= 2; length /= 2) {
        for (int start = 0; start < SIZE; start += 2 * length) {
            for (int i = start; i < start + length; i++) {
                int16_t term = reduce((start + 17) * values[i + length]);
                values[i + length] = (int16_t)(values[i] - term);
                values[i] = (int16_t)(values[i] + term);
            }
        }
    }
}

KEPT static uint32_t checksum(uint32_t sum)
{
    for (int i = 0; i < SIZE; i++) {
        sum ^= (uint16_t)values[i];
        for (int bit = 0; bit < 16; bit++)
            sum = sum >> 1 ^ (0xedb88320 & -(sum & 1));
    }
    return sum;
}

KEPT static void sort(int count)
{
    for (int i = 1; i < count; i++) {
        for (int k = i; k && values[k - 1] > values[k]; k--) {
            int16_t larger = values[k - 1];
            values[k - 1] = values[k];
            values[k] = larger;
        }
    }
}

KEPT void run_round(void)
{
    for (uint32_t i = 0; i < SIZE; i++)
        values[i] = (int16_t)((result + i) * 2654435761U >> 20);
    transform();
    result = checksum(result);
    sort(SIZE / 4);
}

static void *run_all(void *unused)
{
    for (int round = 0; round < ROUNDS; round++)
        run_round();
    return unused;
}

#if defined(THREADED)
#include <pthread.h>

int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, run_all, NULL) || pthread_join(thread, NULL);
}
#elif defined(__linux__)
int main(void)
{
    return run_all(0) != 0;
}
#else
void reset(void)
{
    run_all(0);
    __asm__ volatile("movs r0, #0x18; movw r1, #0x26; movt r1, #2; bkpt 0xab"); /* exits */
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20200000, reset};
#endif
