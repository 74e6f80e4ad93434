/* The beginnings and ends of threads. */
#include "hazard.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

static sem_t room;
static pthread_key_t key;
static pthread_barrier_t all_started;

TRACED void *work_and_signal(void *argument)
{
    leaf();
    sem_post(&room);
    return argument;
}

/* musl unmaps a detached thread's stack and local storage while the thread still runs. */
TRACED void detached(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&room, 0, 8);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    REPEAT(1000) {
        sem_wait(&room);
        insist(pthread_create(&thread, &attributes, work_and_signal, NULL) == 0, "pthread_create");
    }
    REPEAT(8)
        sem_wait(&room);
}

TRACED void *meet(void *argument)
{
    leaves(10);
    pthread_barrier_wait(&all_started);
    leaves(10);
    return argument;
}

TRACED void crowd(void)
{
    pthread_barrier_init(&all_started, NULL, 1000);
    run_threads(1000, meet);
}

TRACED void stubborn_destructor(void *rounds)
{
    leaf();
    if ((long)rounds > 1)
        pthread_setspecific(key, (char *)rounds - 1);
}

UNTRACED void *leave_a_value(void *argument)
{
    pthread_setspecific(key, (void *)4);
    return argument;
}

/* The threads' only probes are in destructors, down to the C library's last round of them. */
TRACED void destructors(void)
{
    pthread_key_create(&key, stubborn_destructor);
    REPEAT(50)
        run_threads(4, leave_a_value);
}

TRACED void clean_up(void *argument)
{
    (void)argument;
    leaf();
}

TRACED void *wait_for_ever(void *argument)
{
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&room);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return argument;
}

TRACED void cancelled(void)
{
    pthread_t thread;
    void *result;

    sem_init(&room, 0, 0);
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    sem_wait(&room);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    insist(result == PTHREAD_CANCELED, "pthread_cancel");
}

TRACED void *ignore_cancellation(void *argument)
{
    pthread_cancel(pthread_self());
    leaves(300000);
    return argument;
}

/* A probe that waited in a cancellation point would end the thread. */
TRACED void cancellation_pending(void)
{
    run_threads(1, ignore_cancellation);
}

TRACED void *outlive_main(void *argument)
{
    usleep(50000);
    leaves(100000);
    say("done\n");
    exit(argument != NULL);
}

TRACED void main_exits_first(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

TRACED void *one_leaf(void *argument)
{
    leaf();
    return argument;
}

TRACED void smallest_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN));
    insist(pthread_create(&thread, &attributes, one_leaf, NULL) == 0, "pthread_create");
    pthread_join(thread, NULL);
}

/* A thread can have one area for restartable sequences. It gets it, or the C library has it. */
TRACED void own_rseq(void)
{
    static __thread struct {
        char bytes[32];
    } __attribute__((aligned(32))) area;

    leaf();
    say(syscall(SYS_rseq, &area, sizeof(area), 0, 0x12345678) == 0 ? "mine\n" : "taken\n");
    leaves(100000);
}

PLAY(SCENE(detached), SCENE(crowd), SCENE(destructors), SCENE(cancelled),
     SCENE(cancellation_pending), SCENE(main_exits_first), SCENE(smallest_stack), SCENE(own_rseq))
