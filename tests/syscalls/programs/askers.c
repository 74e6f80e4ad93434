/* Many threads, each with calls of both kinds. */
#include <pthread.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define THREADS 300

KEPT static void leaf(void)
{
    __asm__ volatile("");
}

KEPT static void ask(void)
{
    getppid();
    __asm__ volatile("");
}

KEPT static void *work(void *unused)
{
    for (int i = 0; i < 500; i++) {
        for (int j = 0; j < 20; j++)
            leaf();
        ask();
        if (i % 100 == 0)
            usleep(300000);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
