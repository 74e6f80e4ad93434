#include "fuzz.h"
#include "input/selection.h"
#include "model/wait.h"
#include "views/report/report_formats.h"
#include "views/report/waits.h"

/* A few bytes can stand for any number of events. That is no fault, but it is slow. */
#define MOST_EVENTS 300000

struct refereed_thread {
    size_t depth;
    uint64_t time;
};

static void check_batch(struct referee *referee, const struct batch *batch)
{
    const struct catalog *catalog = referee->chosen.catalog;
    assert(batch->track < catalog->tracks.count && batch->count <= BATCH_CAPACITY);

    struct refereed_thread *thread = vector_reach(&referee->threads, batch->track);
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        assert(event->kind < EVENT_KINDS && event->time >= thread->time);
        assert(!event_pushes(event->kind) || event->id < catalog->functions.count);
        assert(!event_pops(event->kind) || thread->depth);
        assert(event->kind != EVENT_STATE || event->id < STATES);

        const struct detail *wait = wait_of(batch, event);
        assert(detail_value(wait, WAIT_WAKER) <= catalog->tracks.count);
        for (size_t i = WAIT_WAKER_STACK; wait && i < wait->value_count; i++)
            assert(wait->values[i] < catalog->functions.count);

        thread->time = event->time;
        thread->depth += (size_t)(event_pushes(event->kind) - event_pops(event->kind));
    }
    if (batch->ends_track)
        thread->depth = 0;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct referee *referee = CONTAINER_OF(sink, struct referee, sink);

    check_batch(referee, batch);
    referee->events += batch->count;
    if (referee->events > MOST_EVENTS)
        return error_set(error, ERROR_LIMIT, "enough");

    return referee->tee.sink.take(&referee->tee.sink, batch, error);
}

void referee_start(struct referee *referee, struct catalog *catalog, struct image_cache *images)
{
    unsigned kinds = selection_kinds(catalog);

    *referee = (struct referee){
        .sink.take = take_batch,
        .chosen = {catalog, .choice = {catalog->types.items[0], kinds, kinds}},
    };
    if (selection_is_adaptive(kinds))
        selection_choose(&(struct selection){TRACK_KINDS, .has_companions = true}, &referee->chosen,
                         &(struct error){0});
    supplements_start(&referee->supplements, &referee->chosen, images, false);
    tee_start(&referee->tee);
    forest_start(&referee->forest, &referee->chosen, GROUP_THREAD, false, &referee->tee);
    supplements_join(&referee->supplements, &referee->tee);
    referee->waits = wait_profile_create(catalog, NULL);
    tee_add(&referee->tee, &referee->waits->intervals.sink);
}

void referee_finish(struct referee *referee)
{
    struct output output = {fuzz_nowhere()};
    struct report report = {.is_grouped = true};
    struct profile profile;
    struct error error;
    uint64_t sum = 0;

    forest_profile(&referee->forest, &profile);
    supplements_finish(&referee->supplements, &profile);
    report_fill(&report, &profile, &referee->supplements);
    vector_each(row, &report.whole.rows)
        sum += row->self;
    assert(sum == profile.total);

    report_json(&report, &output, &error);
    report_table(&report, &output, &error);
    report_free(&report);

    struct waits_view view = {referee->waits, &referee->chosen.choice, .shows_idle = true};
    wait_profile_finish(referee->waits);
    waits_print(&view, &output);
    waits_json(&view, &output);
    wait_profile_free(referee->waits);

    profile_free(&profile);
    supplements_free(&referee->supplements);
    tee_free(&referee->tee);
    forest_free(&referee->forest);
    vector_free(&referee->threads);
}
