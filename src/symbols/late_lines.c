#include "symbols/late_lines.h"

struct line_request {
    struct image *image;
    uint64_t address;
    uint32_t function;
};

struct late_lines {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    VECTOR(struct line_request) requests;
    bool has_all_requests;

    VECTOR(struct source_place) answers; /* by request; the thread's own, until it ends */
};

static bool wait_for_request(struct late_lines *late, struct line_request *request)
{
    pthread_mutex_lock(&late->lock);
    while (late->answers.count == late->requests.count && !late->has_all_requests)
        pthread_cond_wait(&late->has_news, &late->lock);

    bool has_request = late->answers.count < late->requests.count;
    if (has_request)
        *request = late->requests.items[late->answers.count];
    pthread_mutex_unlock(&late->lock);
    return has_request;
}

static void *answer_requests(void *argument)
{
    struct late_lines *late = argument;

    for (struct line_request request; wait_for_request(late, &request);)
        vector_push(&late->answers, image_place_of_function(request.image, request.address));
    return NULL;
}

struct late_lines *late_lines_start(void)
{
    struct late_lines *late = memory_new(struct late_lines);

    pthread_mutex_init(&late->lock, NULL);
    pthread_cond_init(&late->has_news, NULL);
    if (pthread_create(&late->thread, NULL, answer_requests, late) == 0)
        return late;

    free(late);
    return NULL;
}

void late_lines_ask(struct late_lines *late, struct image *image, uint64_t address,
                    uint32_t function)
{
    pthread_mutex_lock(&late->lock);
    vector_push(&late->requests, (struct line_request){image, address, function});
    pthread_cond_signal(&late->has_news);
    pthread_mutex_unlock(&late->lock);
}

void late_lines_finish(struct late_lines *late, struct catalog *catalog)
{
    if (!late)
        return;

    pthread_mutex_lock(&late->lock);
    late->has_all_requests = true;
    pthread_cond_signal(&late->has_news);
    pthread_mutex_unlock(&late->lock);
    pthread_join(late->thread, NULL);

    for (size_t i = 0; i < late->answers.count; i++) {
        uint32_t id = late->requests.items[i].function;
        struct source_place place = late->answers.items[i];
        if (id == LATE_LINES_NO_FUNCTION) {
            free(place.file);
        } else {
            catalog->functions.items[id].file = place.file;
            catalog->functions.items[id].line = place.line;
        }
    }
    vector_free(&late->requests);
    vector_free(&late->answers);
    free(late);
}
