#include "capture/calls/switching.h"

#include "base/units.h"
#include "symbols/names.h"

#define USUAL_SHORT_TIME (10 * MICROSECOND)
#define USUAL_FREQUENT_CALLS 1000
#define TALLY_TIME SECOND

/* Doubt about when abandoned calls ended is worth a warning from this time, and share, up. */
#define NOTABLE_DOUBT MILLISECOND
#define NOTABLE_DOUBT_PERCENT 1

/* A function's latest calls, in all threads. */
struct call_tally {
    uint64_t start;
    uint64_t calls;
    uint64_t time; /* that of a recursive stretch once, or deep recursion would never seem short */
    bool is_settled;
};

struct timed_call {
    uint32_t function;
    uint32_t outer; /* 1 + the index of the same function's next call further out, or 0 */
    uint64_t since; /* its time up to this has been tallied; only its innermost call's counts */
};

struct open_calls {
    VECTOR(struct timed_call) stack;
    struct map innermost; /* from a function to 1 + an index in the stack */
    uint64_t time;        /* of the last event */
    uint64_t clock;       /* the time that was charged to functions */
    uint64_t unseen;      /* the time since the stack last changed, less what is nobody's */
    struct doubt doubt;   /* about the calls that have just been unwound */
};

static bool is_kept_timed(const struct switching *switching, uint32_t function)
{
    struct spare_name spare;
    const char *name = catalog_function_name(switching->catalog, function, &spare);

    vector_each(condition, &switching->watched) {
        if (name_matches(condition->glob, name))
            return true;
    }
    return name_matches_any(switching->kept_timed, name);
}

static void tally_call(struct switching *switching, uint32_t function, uint64_t now)
{
    struct call_tally *tally = vector_reach(&switching->tallies, function);
    if (tally->is_settled)
        return;

    bool is_stale = now > tally->start + TALLY_TIME;
    if (!is_stale && ++tally->calls < switching->frequent_calls)
        return;

    bool is_short = !is_stale && tally->time / tally->calls < switching->short_time;
    *tally = (struct call_tally){.start = now, .is_settled = is_short};
    if (is_short && !is_kept_timed(switching, function))
        catalog_mark_counted(switching->catalog, function);
}

static void tally_time(struct switching *switching, struct timed_call *call, uint64_t clock)
{
    vector_reach(&switching->tallies, call->function)->time += clock - call->since;
    call->since = clock;
}

static void push_call(struct switching *switching, struct open_calls *calls, uint32_t function)
{
    uint32_t outer = (uint32_t)map_get(&calls->innermost, function);

    if (outer)
        tally_time(switching, &calls->stack.items[outer - 1], calls->clock);
    vector_push(&calls->stack, (struct timed_call){function, outer, calls->clock});
    map_put(&calls->innermost, function, calls->stack.count);
}

static uint32_t pop_call(struct switching *switching, struct open_calls *calls)
{
    struct timed_call *call = &calls->stack.items[--calls->stack.count];

    tally_time(switching, call, calls->clock);
    if (call->outer) {
        calls->stack.items[call->outer - 1].since = calls->clock;
        map_put(&calls->innermost, call->function, call->outer);
    } else {
        map_remove(&calls->innermost, call->function);
    }
    return call->function;
}

static void free_calls(struct open_calls *calls)
{
    vector_free(&calls->stack);
    map_free(&calls->innermost);
    *calls = (struct open_calls){0};
}

/* Only a later call or return shows that the thread went on, and so that they were abandoned. */
static void follow_doubt(struct switching *switching, struct open_calls *calls,
                         const struct event *event)
{
    uint64_t time = event->kind == EVENT_SKIP ? 0 : event->time - calls->time;

    if (calls->stack.count) {
        switching->whole_time += time;
        calls->unseen += time;
    }
    if (event->kind == EVENT_UNWIND && calls->unseen)
        calls->doubt = (struct doubt){calls->unseen, vector_last(&calls->stack)->function};
    if (event_pushes(event->kind) || event_pops(event->kind))
        calls->unseen = 0;

    if (calls->doubt.time && (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE)) {
        switching->doubtful_time += calls->doubt.time;
        if (calls->doubt.time > switching->worst_doubt.time)
            switching->worst_doubt = calls->doubt;
        calls->doubt.time = 0;
    }
}

static void follow_event(struct switching *switching, struct open_calls *calls,
                         const struct event *event)
{
    follow_doubt(switching, calls, event);

    /* What longjmp abandons is seen to end only at the next event, which may be long after. */
    if (event->kind != EVENT_SKIP && event->kind != EVENT_UNWIND)
        calls->clock += event->time - calls->time;
    calls->time = event->time;

    if (event_pushes(event->kind)) {
        push_call(switching, calls, event->id);
    } else if (event_pops(event->kind)) {
        uint32_t function = pop_call(switching, calls);
        if (event->kind != EVENT_POP)
            tally_call(switching, function, event->time);
    }
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct switching *switching = CONTAINER_OF(sink, struct switching, sink);

    if (catalog_type_of(switching->catalog, batch->track) == switching->type) {
        struct open_calls *calls = vector_reach(&switching->threads, batch->track);
        for (const struct event *event = batch->events; event < batch->events + batch->count;
             event++) {
            /* A count would have no arguments. */
            if (event->detail && event->kind == EVENT_ENTER)
                vector_reach(&switching->tallies, event->id)->is_settled = true;
            follow_event(switching, calls, event);
        }
        if (batch->ends_track)
            free_calls(calls);
    }
    return switching->output->take(switching->output, batch, error);
}

void switching_start(struct switching *switching, struct catalog *catalog,
                     const struct calls_settings *settings)
{
    *switching = (struct switching){
        .sink.take = take_batch,
        .catalog = catalog,
        .type = catalog_find_type(catalog, TRACK_CALLS),
        .short_time = settings->short_time ? settings->short_time : USUAL_SHORT_TIME,
        .frequent_calls =
            settings->frequent_calls ? settings->frequent_calls : USUAL_FREQUENT_CALLS,
        .kept_timed = &settings->kept_timed,
    };
    metadata_set(metadata_of(catalog), METADATA_ADAPTIVE,
                 "a function is only counted after {calls} calls in a second with a mean under "
                 "{nanoseconds:time}",
                 switching->frequent_calls, switching->short_time);
}

struct sink *switching_sink(struct switching *switching, struct sink *output)
{
    switching->output = output;
    return &switching->sink;
}

static bool names_a_function(const struct catalog *catalog, const char *pattern)
{
    for (uint32_t function = 0; function < catalog->functions.count; function++) {
        struct spare_name spare;
        if (name_matches(pattern, catalog_function_name(catalog, function, &spare)))
            return true;
    }
    return false;
}

static void warn_of_doubt(const struct switching *switching)
{
    const struct catalog *catalog = switching->catalog;
    struct spare_name spare;

    if (catalog_count_counted(catalog) && switching->doubtful_time >= NOTABLE_DOUBT &&
        switching->doubtful_time >= switching->whole_time / 100 * NOTABLE_DOUBT_PERCENT)
        diagnostics_warn(
            diagnostics_of(catalog), "calls-abandoned",
            "a throw or longjmp ended some timed calls with no event, so their elapsed times "
            "may be up to {nanoseconds:time} too long, most of all that of "
            "{function}; use --keep-timed on what runs after the catch",
            switching->doubtful_time,
            catalog_function_name(catalog, switching->worst_doubt.function, &spare));
}

void switching_finish(const struct switching *switching)
{
    warn_of_doubt(switching);
    vector_each(pattern, switching->kept_timed) {
        if (!names_a_function(switching->catalog, *pattern))
            diagnostics_warn(diagnostics_of(switching->catalog), "keep-timed-unmatched",
                             "no function that ran matches --keep-timed {pattern}; it may have "
                             "been inlined",
                             *pattern);
    }
}

void switching_free(struct switching *switching)
{
    vector_each(calls, &switching->threads)
        free_calls(calls);
    vector_free(&switching->threads);
    vector_free(&switching->tallies);
    snapshot_conditions_free(&switching->watched);
}
