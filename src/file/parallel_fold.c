#include "file/parallel_fold.h"

#include "os/workers.h"

/*
 * A job is a run of chunks that make one partial tree. Long ones have less to deliver for each
 * event, and short ones share out more evenly. None of this may depend on the number of processors.
 */
#define USUAL_JOBS 24
#define FEWEST_JOB_EVENTS (1U << 19)
#define MOST_JOB_EVENTS (1U << 23)
#define MOST_JOB_CHUNKS 256
#define JOBS_A_STEP 32

/* Beyond this, they would wait to deliver. */
#define MOST_WORKERS 8

struct fold_worker {
    struct fold *fold;
    struct section_codec codec;
    struct columns columns;
};

struct parallel_fold {
    int descriptor;
    unsigned version;
    uint64_t job_events;
    VECTOR(struct fold_carry) carries;
    struct workers *team;
    VECTOR(struct fold_worker) workers;

    /* Of the coming step. */
    chunk_place_list places;
    id_list job_starts;
    uint64_t last_job_events;

    pthread_mutex_t lock;
    pthread_cond_t turn_has_passed;
    size_t turn; /* the job that delivers next */
    struct sink *sink;
    struct error *error;
    _Atomic bool ok;
};

struct parallel_fold *parallel_fold_create(int descriptor, struct catalog *catalog,
                                           unsigned version, bool is_raw, uint64_t event_count)
{
    struct parallel_fold *folder = memory_new(struct parallel_fold);

    folder->descriptor = descriptor;
    folder->version = version;
    folder->job_events = MIN(MAX(event_count / USUAL_JOBS, FEWEST_JOB_EVENTS), MOST_JOB_EVENTS);
    while (folder->workers.count < MIN(workers_processor_count(), MOST_WORKERS))
        vector_push(&folder->workers, (struct fold_worker){fold_create(catalog, version, is_raw)});
    folder->team = workers_create(folder->workers.count);
    pthread_mutex_init(&folder->lock, NULL);
    pthread_cond_init(&folder->turn_has_passed, NULL);
    return folder;
}

void parallel_fold_expect(struct parallel_fold *folder, uint32_t track, size_t chunk_count)
{
    vector_reach(&folder->carries, track)->chunks_left = chunk_count;
}

static bool last_job_is_full(const struct parallel_fold *folder)
{
    return !folder->job_starts.count || folder->last_job_events >= folder->job_events ||
           folder->places.count - *vector_last(&folder->job_starts) == MOST_JOB_CHUNKS;
}

bool parallel_fold_add(struct parallel_fold *folder, const struct chunk_place *place)
{
    if (last_job_is_full(folder)) {
        vector_push(&folder->job_starts, (uint32_t)folder->places.count);
        folder->last_job_events = 0;
    }
    vector_push(&folder->places, *place);
    folder->last_job_events += place->header.count;
    return folder->job_starts.count < JOBS_A_STEP || !last_job_is_full(folder);
}

/* Jobs are handed out in order, so the one whose turn it is never waits. */
static void deliver(struct parallel_fold *folder, struct fold *fold, size_t job, bool is_done)
{
    pthread_mutex_lock(&folder->lock);
    while (folder->turn != job)
        pthread_cond_wait(&folder->turn_has_passed, &folder->lock);

    folder->ok =
        folder->ok && fold_deliver(fold, folder->carries.items, folder->sink, folder->error);
    folder->turn += is_done;
    pthread_cond_broadcast(&folder->turn_has_passed);
    pthread_mutex_unlock(&folder->lock);
}

static void do_job(void *context, size_t job, size_t number)
{
    struct parallel_fold *folder = context;
    struct fold_worker *worker = &folder->workers.items[number];
    size_t end = job + 1 < folder->job_starts.count ? folder->job_starts.items[job + 1]
                                                    : folder->places.count;

    for (size_t i = folder->job_starts.items[job]; i < end && folder->ok; i++) {
        const struct chunk_place *place = &folder->places.items[i];
        bool is_sound = columns_read(&worker->columns, folder->descriptor, folder->version, place,
                                     &worker->codec);

        if (!fold_add_chunk(worker->fold, place, is_sound ? &worker->columns : NULL))
            deliver(folder, worker->fold, job, false);
    }
    deliver(folder, worker->fold, job, true);
}

bool parallel_fold_run(struct parallel_fold *folder, struct sink *sink, struct error *error)
{
    folder->turn = 0;
    folder->sink = sink;
    folder->error = error;
    folder->ok = true;

    workers_run(folder->team, folder->job_starts.count, do_job, folder);
    folder->places.count = folder->job_starts.count = 0;
    return folder->ok;
}

void parallel_fold_free(struct parallel_fold *folder)
{
    if (!folder)
        return;

    workers_free(folder->team);
    vector_each(worker, &folder->workers) {
        fold_free(worker->fold);
        section_codec_free(&worker->codec);
        columns_free(&worker->columns);
    }
    vector_each(carry, &folder->carries)
        vector_free(&carry->starts);
    vector_free(&folder->workers);
    vector_free(&folder->carries);
    vector_free(&folder->places);
    vector_free(&folder->job_starts);
    free(folder);
}
