#include "os/workers.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>

struct worker {
    struct workers *team;
    pthread_t thread;
    size_t number;
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t has_jobs;
    pthread_cond_t all_done;
    struct worker *members;
    size_t count;
    size_t started;
    bool quitting;

    void (*work)(void *context, size_t job, size_t worker);
    void *context;
    size_t job_count;
    size_t next_job;
    size_t done;
};

struct workers *workers_create(size_t count)
{
    struct workers *team = memory_new(struct workers);

    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->has_jobs, NULL);
    pthread_cond_init(&team->all_done, NULL);
    team->members = memory_zeroed(count, sizeof(*team->members));
    team->count = count;
    team->started = 1;
    return team;
}

/* Called with the lock held, which it drops while it works. */
static void take_jobs(struct workers *team, size_t worker)
{
    while (team->next_job < team->job_count) {
        size_t job = team->next_job++;
        pthread_mutex_unlock(&team->lock);
        team->work(team->context, job, worker);
        pthread_mutex_lock(&team->lock);

        if (++team->done == team->job_count)
            pthread_cond_signal(&team->all_done);
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct workers *team = worker->team;

    pthread_mutex_lock(&team->lock);
    while (!team->quitting) {
        take_jobs(team, worker->number);
        if (!team->quitting)
            pthread_cond_wait(&team->has_jobs, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

/* If a thread cannot be had, the others do its share. */
static void start_members(struct workers *team, size_t wanted)
{
    while (team->started < MIN(wanted, team->count)) {
        struct worker *worker = &team->members[team->started];
        *worker = (struct worker){.team = team, .number = team->started};
        if (pthread_create(&worker->thread, NULL, serve, worker) != 0)
            team->count = team->started;
        else
            team->started++;
    }
}

void workers_run(struct workers *team, size_t job_count,
                 void (*work)(void *context, size_t job, size_t worker), void *context)
{
    pthread_mutex_lock(&team->lock);
    team->work = work;
    team->context = context;
    team->job_count = job_count;
    team->next_job = 0;
    team->done = 0;

    if (job_count > 1) {
        start_members(team, job_count);
        pthread_cond_broadcast(&team->has_jobs);
    }
    take_jobs(team, 0);
    while (team->done < job_count)
        pthread_cond_wait(&team->all_done, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

void workers_free(struct workers *team)
{
    if (!team)
        return;

    pthread_mutex_lock(&team->lock);
    team->quitting = true;
    pthread_cond_broadcast(&team->has_jobs);
    pthread_mutex_unlock(&team->lock);

    for (size_t i = 1; i < team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    free(team->members);
    free(team);
}

size_t workers_processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}
