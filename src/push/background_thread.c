#include "push/background_thread.h"

#include "os/time.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS 10

/* On Linux, each thread has a niceness of its own. */
static void *run_thread(void *context)
{
    struct background_thread *thread = context;
    id_t self = (id_t)gettid();

    setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + NICENESS);
    thread->run(thread);
    return NULL;
}

bool background_thread_start(struct background_thread *thread,
                             void (*run)(struct background_thread *thread), struct error *error)
{
    pthread_condattr_t attributes;
    sigset_t all;
    sigset_t before;

    *thread = (struct background_thread){.run = run};
    pthread_mutex_init(&thread->lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->changed, &attributes);
    pthread_condattr_destroy(&attributes);

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread->thread, NULL, run_thread, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    errno = failure;
    thread->has_started = !failure;
    return !failure || error_set_system(error, "cannot start a thread");
}

static void raise_flag(struct background_thread *thread, bool *flag)
{
    pthread_mutex_lock(&thread->lock);
    *flag = true;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

void background_thread_wake(struct background_thread *thread)
{
    raise_flag(thread, &thread->has_work);
}

bool background_thread_sleep(struct background_thread *thread, uint64_t time, bool hears_work)
{
    uint64_t end = time_now() + time;
    struct timespec until = {(time_t)(end / SECOND), (long)(end % SECOND)};

    pthread_mutex_lock(&thread->lock);
    while (!thread->is_ending && !(hears_work && thread->has_work) && time_now() < end)
        pthread_cond_timedwait(&thread->changed, &thread->lock, &until);
    thread->has_work = false;
    bool goes_on = !thread->is_ending;
    pthread_mutex_unlock(&thread->lock);
    return goes_on;
}

void background_thread_end(struct background_thread *thread)
{
    if (!thread->has_started)
        return;

    raise_flag(thread, &thread->is_ending);
    pthread_join(thread->thread, NULL);
    thread->has_started = false;
}
