/* The main thread ends, and another runs on until it is killed. */
#include <pthread.h>

static volatile unsigned long turns;

static void *survivor(void *unused)
{
    while (++turns)
        continue;
    return unused;
}

int main(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, survivor, NULL);
    pthread_exit(NULL);
}
