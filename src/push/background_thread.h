/* A thread that sleeps until it has work, and that gives way to the recorder and to its program. */
#ifndef PUSH_BACKGROUND_THREAD_H
#define PUSH_BACKGROUND_THREAD_H

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

/* All zero is one that has not started. Its owner may guard more with the lock. */
struct background_thread {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void (*run)(struct background_thread *thread);
    bool has_started;
    bool has_work;
    bool is_ending;
};

/* It takes no signals. */
bool background_thread_start(struct background_thread *thread,
                             void (*run)(struct background_thread *thread), struct error *error);

void background_thread_wake(struct background_thread *thread);

/*
 * For the thread itself: sleeps for a time, or with `hears_work` until it is woken if that is
 * sooner. Returns false, at once, when it is to end.
 */
bool background_thread_sleep(struct background_thread *thread, uint64_t time, bool hears_work);

/* Tells it to end, and waits until it has. Harmless on one that has not started. */
void background_thread_end(struct background_thread *thread);

#endif
