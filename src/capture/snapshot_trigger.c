#include "capture/snapshot_trigger.h"

#include "base/units.h"
#include "symbols/names.h"

#define NO_LIMIT UINT64_MAX

struct watched_call {
    uint32_t function;
    size_t depth;
    uint64_t start;
};

struct watched_track {
    VECTOR(struct watched_call) calls; /* the open ones that have a limit */
    size_t depth;
    uint64_t time;
    uint64_t own_time; /* so far, that went to the recording itself */
};

/* A C++ name may have a > of its own. */
bool snapshot_conditions_parse(snapshot_condition_list *conditions, const text_list *texts,
                               struct error *error)
{
    vector_each(text, texts) {
        const char *sign = strrchr(*text, '>');
        size_t length = sign ? (size_t)(sign - *text) : 0;

        while (length && (*text)[length - 1] == ' ')
            length--;
        if (!length) {
            error_set(error, ERROR_USAGE, "--snapshot-if: '%s' is no condition", *text);
            return error_advise(error, "write it in quotes, as in 'parse>5ms'");
        }

        vector_push(conditions, (struct snapshot_condition){text_copy_bytes(*text, length)});
        if (!units_parse_time(sign + 1 + strspn(sign + 1, " "), &vector_last(conditions)->time,
                              error))
            return error_prefix(error, "--snapshot-if");
    }
    return true;
}

void snapshot_conditions_free(snapshot_condition_list *conditions)
{
    vector_each(condition, conditions)
        free(condition->glob);
    vector_free(conditions);
}

static uint64_t limit_of(struct snapshot_trigger *trigger, uint32_t function)
{
    uint64_t *limit = vector_reach(&trigger->limits, function);
    if (*limit)
        return *limit;

    struct spare_name spare;
    const char *name = catalog_function_name(trigger->catalog, function, &spare);

    *limit = NO_LIMIT;
    vector_each(condition, &trigger->conditions) {
        if (name_matches(condition->glob, name)) {
            condition->has_matched = true;
            *limit = condition->time < *limit ? condition->time + 1 : *limit;
        }
    }
    return *limit;
}

static void judge_call(struct snapshot_trigger *trigger, uint32_t function, uint64_t duration)
{
    if (duration < limit_of(trigger, function))
        return;

    if (!trigger->left) {
        trigger->missed++;
    } else if (!trigger->has_fired || duration > trigger->duration) {
        trigger->has_fired = true;
        trigger->function = function;
        trigger->duration = duration;
        ring_hold(trigger->ring, true);
    }
}

static void follow_event(struct snapshot_trigger *trigger, struct watched_track *track,
                         const struct event *event)
{
    if (event_skips_own_time(event))
        track->own_time += event->time - track->time;
    track->time = event->time;

    uint64_t clock = event->time - track->own_time;
    if (event->kind == EVENT_ENTER && limit_of(trigger, event->id) != NO_LIMIT)
        vector_push(&track->calls, (struct watched_call){event->id, track->depth, clock});
    track->depth += event_pushes(event->kind) - event_pops(event->kind);

    if (event_pops(event->kind) && track->calls.count &&
        vector_last(&track->calls)->depth == track->depth) {
        const struct watched_call *call = &track->calls.items[--track->calls.count];
        judge_call(trigger, call->function, clock - call->start);
    }
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct snapshot_trigger *trigger = CONTAINER_OF(sink, struct snapshot_trigger, sink);

    if (track_type_times_calls(catalog_type_of(trigger->catalog, batch->track))) {
        struct watched_track *track = vector_reach(&trigger->tracks, batch->track);

        for (size_t i = 0; i < batch->count; i++)
            follow_event(trigger, track, &batch->events[i]);
        if (batch->ends_track)
            vector_free(&track->calls);
    }
    return trigger->output->take(trigger->output, batch, error);
}

struct sink *snapshot_trigger_start(struct snapshot_trigger *trigger, struct catalog *catalog,
                                    const text_list *conditions, uint64_t most_snapshots,
                                    struct ring *ring, struct sink *output)
{
    *trigger =
        (struct snapshot_trigger){{take_batch}, output, catalog, ring, .left = most_snapshots};
    snapshot_conditions_parse(&trigger->conditions, conditions, IGNORED_ERROR);
    return &trigger->sink;
}

void snapshot_trigger_rearm(struct snapshot_trigger *trigger)
{
    if (!trigger->has_fired)
        return;

    trigger->has_fired = false;
    trigger->left--;
    ring_hold(trigger->ring, false);
}

void snapshot_trigger_finish(const struct snapshot_trigger *trigger)
{
    if (trigger->missed)
        diagnostics_warn(diagnostics_of(trigger->catalog), "snapshots-used-up",
                         "{count} more slow call{} got no snapshot; raise --max-snapshots",
                         trigger->missed, units_plural(trigger->missed));

    vector_each(condition, &trigger->conditions) {
        if (!condition->has_matched)
            diagnostics_warn(diagnostics_of(trigger->catalog), "snapshot-unmatched",
                             "no call that was recorded matches --snapshot-if {pattern}",
                             condition->glob);
    }
}

void snapshot_trigger_free(struct snapshot_trigger *trigger)
{
    vector_each(track, &trigger->tracks)
        vector_free(&track->calls);
    vector_free(&trigger->tracks);
    vector_free(&trigger->limits);
    snapshot_conditions_free(&trigger->conditions);
}
