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

/* Jobs take turns with these. A spare lets a worker go on while an earlier job is still at work. */
struct fold_slot {
    struct fold *fold;
    bool is_done;
};

struct fold_worker {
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
    VECTOR(struct fold_slot) slots;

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
    vector_reach(&folder->workers, MIN(workers_processor_count(), MOST_WORKERS) - 1);
    while (folder->slots.count <= folder->workers.count)
        vector_push(&folder->slots, (struct fold_slot){fold_create(catalog, version, is_raw)});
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

static struct fold_slot *slot_of(const struct parallel_fold *folder, size_t job)
{
    return &folder->slots.items[job % folder->slots.count];
}

/* Returns with the lock held. Jobs are handed out in order, so the earliest never waits. */
static void wait_for_turn(struct parallel_fold *folder, size_t job, size_t lead)
{
    pthread_mutex_lock(&folder->lock);
    while (job > folder->turn + lead)
        pthread_cond_wait(&folder->turn_has_passed, &folder->lock);
}

static void deliver(struct parallel_fold *folder)
{
    folder->ok = folder->ok && fold_deliver(slot_of(folder, folder->turn)->fold,
                                            folder->carries.items, folder->sink, folder->error);
}

static void do_job(void *context, size_t job, size_t number)
{
    struct parallel_fold *folder = context;
    struct fold_worker *worker = &folder->workers.items[number];
    size_t end = job + 1 < folder->job_starts.count ? folder->job_starts.items[job + 1]
                                                    : folder->places.count;

    wait_for_turn(folder, job, folder->slots.count - 1);
    pthread_mutex_unlock(&folder->lock);

    for (size_t i = folder->job_starts.items[job]; i < end && folder->ok; i++) {
        const struct chunk_place *place = &folder->places.items[i];
        bool is_sound = columns_read(&worker->columns, folder->descriptor, folder->version, place,
                                     &worker->codec);

        if (!fold_add_chunk(slot_of(folder, job)->fold, place,
                            is_sound ? &worker->columns : NULL)) {
            wait_for_turn(folder, job, 0);
            deliver(folder);
            pthread_mutex_unlock(&folder->lock);
        }
    }

    pthread_mutex_lock(&folder->lock);
    for (slot_of(folder, job)->is_done = true; slot_of(folder, folder->turn)->is_done;
         folder->turn++) {
        deliver(folder);
        slot_of(folder, folder->turn)->is_done = false;
    }
    pthread_cond_broadcast(&folder->turn_has_passed);
    pthread_mutex_unlock(&folder->lock);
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
    vector_each(slot, &folder->slots)
        fold_free(slot->fold);
    vector_each(worker, &folder->workers) {
        section_codec_free(&worker->codec);
        columns_free(&worker->columns);
    }
    vector_each(carry, &folder->carries)
        vector_free(&carry->starts);
    vector_free(&folder->slots);
    vector_free(&folder->workers);
    vector_free(&folder->carries);
    vector_free(&folder->places);
    vector_free(&folder->job_starts);
    free(folder);
}
