#include "input/merge.h"

#include "base/string_map.h"
#include "base/units.h"
#include "model/periods.h"
#include "model/preemption.h"
#include "model/time_span.h"
#include "model/wait.h"

#include <inttypes.h>

/* What one part's having is true of the sum. The sum has the rest only if every part has. */
#define CONTAGIOUS (HAS_ESTIMATES | HAS_ARC_COSTS | HAS_INLINING | HAS_RESULTS)

#define MOST_REPEATS 3

/* The tracks of one kind that parts take turns with, and the costs of all that they stood for. */
struct track_pool {
    id_list tracks;
    size_t used;
    double probe_costs;
    double calibrated;
};

struct merge {
    struct stream stream;
    struct merge_parts parts;
    struct selection selection;
    VECTOR(unsigned) kinds; /* by part */
    size_t index;
    struct stream *part;
    struct sink sink;
    struct sink *output;

    /* From the part's ids to 1 + ours, or 0. */
    id_list functions;
    id_list threads;
    id_list tracks;
    struct track_pool pools[TRACK_KINDS];

    /* A thread goes on from one period of a recording to the next. */
    struct string_map lasting_threads; /* to 1 + ours */
    uint32_t first_period;             /* the index of the part in which they began */
    uint64_t origin;                   /* of the last part */
    uint64_t start;

    /* Of this part's samples; and the weight of one in the first part that had any. */
    double samples;
    double weight;
    double usual_weight;

    struct string_map warnings; /* how many parts have had each */
    struct string_map texts;
    struct string_map by_address;
    struct string_map by_name;
    id_list modules; /* by build: 1 + ours, or 0 */
    id_list builds;  /* by our function: the last build that it stood for a function of */
    struct event events[BATCH_CAPACITY];
    struct detail details[BATCH_CAPACITY];
    VECTOR(uint64_t) wait_values;
};

static uint32_t build_of(struct merge *merge, const struct module *module)
{
    struct build_id_hex hex = build_id_hex(&module->build_id);
    return string_map_intern(&merge->texts, module->build_id.size ? hex.text : module->path);
}

static uint32_t adopt_module(struct merge *merge, const struct module *module)
{
    uint32_t *known = vector_reach(&merge->modules, build_of(merge, module));

    if (!*known)
        *known = 1 + catalog_add_module(merge->stream.catalog, module);
    return *known - 1;
}

static uint32_t adopt_function(struct merge *merge, uint32_t id)
{
    const struct catalog *theirs = merge->part->catalog;
    struct function function = theirs->functions.items[id];
    const struct module *module =
        function.module == NO_MODULE ? NULL : &theirs->modules.items[function.module];
    struct spare_name spare;
    const char *name = catalog_function_name(theirs, id, &spare);

    uint32_t build = module ? build_of(merge, module) : 0;
    uint64_t *same = string_map_at_format(&merge->by_address, "%u %" PRIx64 " %s", build,
                                          function.address, name);
    if (*same)
        return (uint32_t)*same - 1;

    /* Two functions of one build are never the same, whatever their names. */
    uint64_t *namesake = string_map_at_format(
        &merge->by_name, "%u %u %s", string_map_intern(&merge->texts, function.file),
        string_map_intern(&merge->texts, catalog_module_name(theirs, id)), name);
    if (!*namesake || merge->parts.keeps_builds_apart ||
        merge->builds.items[*namesake - 1] == build) {
        function.module = module ? adopt_module(merge, module) : NO_MODULE;
        *namesake = 1 + catalog_add_function(merge->stream.catalog, &function);
    }
    *vector_reach(&merge->builds, *namesake - 1) = build;
    *same = *namesake;
    return (uint32_t)*same - 1;
}

/* A thread's events have to stay in order of time, so only a later period can continue it. */
static void follow_periods(struct merge *merge)
{
    const struct metadata *metadata = metadata_of(merge->part->catalog);
    uint64_t origin = time_span_origin(metadata);
    uint64_t start = time_span_of(metadata).start;

    if (!origin || origin != merge->origin || start <= merge->start) {
        merge->first_period = (uint32_t)merge->index;
        string_map_free(&merge->lasting_threads);
        merge->lasting_threads = (struct string_map){0};
    }
    merge->origin = origin;
    merge->start = start;
}

/* The name has to match as well, because the system uses thread ids again. */
static uint32_t adopt_thread(struct merge *merge, const struct thread *thread)
{
    struct thread ours = {thread->pid, thread->tid, thread->name, .file = merge->first_period};
    if (!merge->origin)
        return catalog_add_thread(merge->stream.catalog, &ours);

    uint64_t *known =
        string_map_at_format(&merge->lasting_threads, "%" PRIu64 " %" PRIu64 " %s", thread->pid,
                             thread->tid, thread->name ? thread->name : "");
    if (!*known)
        *known = 1 + catalog_add_thread(merge->stream.catalog, &ours);
    return (uint32_t)*known - 1;
}

static uint32_t adopt_track(struct merge *merge, uint32_t id)
{
    struct catalog *ours = merge->stream.catalog;
    struct track track = merge->part->catalog->tracks.items[id];
    struct track_pool *pool = &merge->pools[track.type->kind];

    if (!merge->parts.pools_tracks || pool->used == pool->tracks.count) {
        uint32_t *thread = vector_reach(&merge->threads, track.thread);
        if (!*thread)
            *thread = 1 + adopt_thread(merge, catalog_thread_of(merge->part->catalog, id));

        track.type = catalog_find_type(ours, track.type->kind);
        track.thread = *thread - 1;
        id = catalog_add_track(ours, track, NULL);
        if (!merge->parts.pools_tracks)
            return id;
        vector_push(&pool->tracks, id);
    }

    id = pool->tracks.items[pool->used++];
    ours->tracks.items[id].probe_cost = track.probe_cost;
    pool->probe_costs += track.probe_cost;
    pool->calibrated += track.probe_cost != 0;
    return id;
}

/* The next part starts with empty stacks. */
static bool release_pools(struct merge *merge, struct error *error)
{
    for (struct track_pool *pool = merge->pools; pool < merge->pools + TRACK_KINDS; pool++) {
        for (; pool->used; pool->used--) {
            struct batch end = {pool->tracks.items[pool->used - 1], .ends_track = true,
                                .events = merge->events};
            if (!merge->output->take(merge->output, &end, error))
                return false;
        }
    }
    return true;
}

static void average_probe_costs(struct merge *merge)
{
    for (struct track_pool *pool = merge->pools; pool < merge->pools + TRACK_KINDS; pool++) {
        vector_each(track, &pool->tracks) {
            merge->stream.catalog->tracks.items[*track].probe_cost =
                (uint32_t)(pool->probe_costs / MAX(pool->calibrated, 1) + 0.5);
        }
    }
}

static uint32_t our_function(struct merge *merge, uint32_t id)
{
    uint32_t *function = vector_reach(&merge->functions, id);

    if (!*function)
        *function = 1 + adopt_function(merge, id);
    return *function - 1;
}

static uint32_t our_track(struct merge *merge, uint32_t id)
{
    uint32_t *track = vector_reach(&merge->tracks, id);

    if (!*track)
        *track = 1 + adopt_track(merge, id);
    return *track - 1;
}

static void adopt_wait(struct merge *merge, struct detail *wait)
{
    uint64_t *values = merge->wait_values.items + merge->wait_values.count;

    for (size_t i = 0; i < wait->value_count; i++) {
        values[i] = wait->values[i];
        if (i >= WAIT_WAKER_STACK) {
            values[i] = our_function(merge, (uint32_t)values[i]);
        } else if (i == WAIT_WAKER && values[i]) {
            uint32_t track = (uint32_t)values[i] - 1;
            bool is_known = catalog_type_of(merge->part->catalog, track)->kind == TRACK_STATES &&
                            catalog_find_type(merge->stream.catalog, TRACK_STATES);
            values[i] = is_known ? 1 + our_track(merge, track) : 0;
        }
    }
    wait->values = values;
    merge->wait_values.count += wait->value_count;
}

/* Returns the details to pass on with `merge->events`, whose numbers of them it may change. */
static const struct detail *adopt_waits(struct merge *merge, const struct batch *batch)
{
    size_t values = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct detail *wait = wait_of(batch, &batch->events[i]);
        values += wait ? wait->value_count : 0;
    }
    if (!values)
        return batch->details;

    merge->wait_values.count = 0;
    vector_reserve(&merge->wait_values, values);
    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->events[i].detail)
            continue;

        merge->details[i] = *event_detail(batch, &batch->events[i]);
        merge->events[i].detail = (uint16_t)(1 + i);
        if (merge->details[i].type == DETAIL_WAIT)
            adopt_wait(merge, &merge->details[i]);
    }
    return merge->details;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct merge *merge = CONTAINER_OF(sink, struct merge, sink);
    if (!*vector_reach(&merge->tracks, batch->track) && !batch->count)
        return true;

    uint32_t track = our_track(merge, batch->track);
    for (size_t i = 0; i < batch->count; i++) {
        struct event event = batch->events[i];
        if (event_pushes(event.kind))
            event.id = our_function(merge, event.id);
        if (event.kind == EVENT_SAMPLE && event.detail && !batch->phase) {
            merge->samples += (double)detail_value(event_detail(batch, &event), SAMPLE_COUNT);
            merge->weight += (double)detail_value(event_detail(batch, &event), SAMPLE_WEIGHT);
        }
        merge->events[i] = event;
    }

    struct batch ours = *batch;
    ours.track = track;
    ours.details = adopt_waits(merge, batch);
    ours.events = merge->events;
    ours.watermark = 0;
    ours.own_watermark = batch->watermark;
    periods_note_batch(catalog_type_of(merge->stream.catalog, ours.track), &ours);
    return merge->output->take(merge->output, &ours, error);
}

static void compare_rates(struct merge *merge)
{
    const double tolerance = 1.25;
    const struct track_type *ours = catalog_find_type(merge->stream.catalog, TRACK_SAMPLES);
    double each = merge->samples > 0 ? merge->weight / merge->samples : 0;

    merge->usual_weight = merge->usual_weight > 0 ? merge->usual_weight : each;
    if (each > 0 && ours && ours->unit == UNIT_SAMPLES && ours->weight_unit != UNIT_SAMPLES &&
        (each > merge->usual_weight * tolerance || merge->usual_weight > each * tolerance))
        diagnostics_warn(diagnostics_of(merge->stream.catalog), "rates-differ",
                         "the files were sampled at different rates, so counts of samples give "
                         "wrong shares; use --unit {unit}",
                         unit_name(ours->weight_unit));
    merge->samples = 0;
    merge->weight = 0;
}

/* The many periods of one recording tend to have the same warnings. */
static void adopt_warning(struct merge *merge, const struct message *warning)
{
    struct diagnostics *diagnostics = diagnostics_of(merge->stream.catalog);

    if (++*string_map_at(&merge->warnings, warning->text) <= MOST_REPEATS)
        diagnostics_add_warning(diagnostics,
                                message_about_file(warning, merge->parts.names[merge->index]));
    else
        diagnostics_warn(diagnostics, "warning-repeated",
                         "more files have this warning: {}{code:as}", warning->text, warning->code,
                         "");
}

static void close_part(struct merge *merge)
{
    struct catalog *ours = merge->stream.catalog;
    const struct catalog *theirs = merge->part->catalog;

    diagnostics_of(ours)->is_cut = diagnostics_of(ours)->is_cut || diagnostics_of(theirs)->is_cut;
    if (metadata_of(theirs)->written_at &&
        (!metadata_of(ours)->written_at ||
         metadata_of(theirs)->written_at < metadata_of(ours)->written_at))
        metadata_of(ours)->written_at = metadata_of(theirs)->written_at;
    vector_each(gap, &diagnostics_of(theirs)->gaps)
        diagnostics_add_gaps(diagnostics_of(ours), message_copy(&gap->cause), gap->remedy,
                             gap->count, gap->lost);
    vector_each(warning, &diagnostics_of(theirs)->warnings)
        adopt_warning(merge, warning);
    vector_each(phase, &theirs->phases)
        catalog_add_phase(ours, phase);
    time_span_merge(metadata_of(ours), metadata_of(theirs));
    preemption_merge(metadata_of(ours), metadata_of(theirs));

    for (size_t id = 0; id < merge->functions.count; id++) {
        if (merge->functions.items[id])
            function_add_call_flags(&ours->functions.items[merge->functions.items[id] - 1],
                                    &theirs->functions.items[id]);
    }

    compare_rates(merge);
    merge->part->close(merge->part);
    merge->part = NULL;
    merge->functions.count = 0;
    merge->threads.count = 0;
    merge->tracks.count = 0;
    merge->index++;
}

/* Weights of one event add up, whether or not each file by itself would be shown by them. */
static bool units_agree(struct catalog *catalog, struct track_type *ours,
                        const struct track_type *theirs)
{
    if (!track_type_is_sampled(ours))
        return ours->unit == theirs->unit && (!(ours->event || theirs->event) ||
                                              !strcmp(periods_event(ours), periods_event(theirs)));

    if (strcmp(periods_event(ours), periods_event(theirs)) == 0) {
        if (theirs->has_unequal_periods)
            periods_note_unequal(ours);
        if (theirs->unit != UNIT_SAMPLES)
            ours->unit = theirs->unit;
        return true;
    }

    if (ours->unit != UNIT_SAMPLES || theirs->unit != UNIT_SAMPLES)
        return false;
    if (ours->weight_unit != UNIT_SAMPLES && theirs->weight_unit != UNIT_SAMPLES)
        diagnostics_warn(diagnostics_of(catalog), "events-differ",
                         "samples that count {event} are added to samples that count "
                         "{other_event}, so the shares describe neither; read the files separately",
                         periods_event(theirs), periods_event(ours));
    ours->weight_unit = UNIT_SAMPLES;
    return true;
}

static const char *counted_in(const struct track_type *type)
{
    bool is_of_event = track_type_is_sampled(type) ? !type->is_unit_chosen : type->event != NULL;

    return is_of_event ? periods_event(type) : unit_name(type->unit);
}

static bool check_likeness(const struct merge *merge, struct error *error)
{
    struct catalog *catalog = merge->stream.catalog;

    vector_each(type, &merge->part->catalog->types) {
        const struct track_type *theirs = *type;
        struct track_type *ours = catalog_find_type(catalog, theirs->kind);
        bool adds_up = theirs->kind == merge->stream.choice.type->kind ||
                       (merge->selection.show == SHOW_BOTH && track_type_is_sampled(theirs)) ||
                       (merge->selection.keeps_all && theirs->kind != TRACK_INTERRUPTS);
        if (!adds_up || theirs->capabilities & (HAS_HOST | IS_LEFT_OUT) ||
            units_agree(catalog, ours, theirs))
            continue;

        size_t first = 0;
        while (!(merge->kinds.items[first] & TRACK_BIT(theirs->kind)))
            first++;

        const char *manner = track_type_is_sampled(ours) ? ", sampled" : "";
        error_set(error, ERROR_MISMATCH, "%s (%s%s) cannot be added to %s (%s%s)",
                  merge->parts.names[merge->index], counted_in(theirs), manner,
                  merge->parts.names[first], counted_in(ours), manner);
        return error_advise(error,
                            "read them separately, or pick a unit that both offer with --unit");
    }
    return true;
}

static bool is_wanted(const struct merge *merge, size_t part)
{
    return merge->selection.keeps_all ||
           merge->kinds.items[part] & TRACK_BIT(merge->stream.choice.type->kind);
}

static enum step step_merge(struct stream *stream, struct sink *sink, struct error *error)
{
    struct merge *merge = CONTAINER_OF(stream, struct merge, stream);

    while (merge->index < merge->parts.count && !is_wanted(merge, merge->index))
        merge->index++;
    if (merge->index == merge->parts.count) {
        average_probe_costs(merge);
        return STEP_END;
    }

    if (!merge->part) {
        merge->part =
            merge->parts.open(merge->parts.context, merge->index, &merge->selection, error);
        if (!merge->part || !check_likeness(merge, error))
            return STEP_FAILED;
        follow_periods(merge);
    }

    merge->output = sink;
    enum step step = merge->part->step(merge->part, &merge->sink, error);
    stream->progress = ((double)merge->index + merge->part->progress) / (double)merge->parts.count;
    if (step != STEP_END)
        return step;

    /* Again, for its periods may have turned out to differ. */
    if (!release_pools(merge, error) || !check_likeness(merge, error))
        return STEP_FAILED;
    close_part(merge);
    return STEP_BUSY;
}

static void close_merge(struct stream *stream)
{
    struct merge *merge = CONTAINER_OF(stream, struct merge, stream);

    if (merge->part)
        merge->part->close(merge->part);
    for (size_t i = 0; i < TRACK_KINDS; i++)
        vector_free(&merge->pools[i].tracks);
    vector_free(&merge->kinds);
    vector_free(&merge->functions);
    vector_free(&merge->threads);
    vector_free(&merge->tracks);
    vector_free(&merge->modules);
    vector_free(&merge->builds);
    vector_free(&merge->wait_values);
    string_map_free(&merge->lasting_threads);
    string_map_free(&merge->warnings);
    string_map_free(&merge->texts);
    string_map_free(&merge->by_address);
    string_map_free(&merge->by_name);
    catalog_free(stream->catalog);
    free(merge);
}

static void adopt_type(struct catalog *catalog, const struct track_type *theirs)
{
    struct track_type *ours = catalog_find_type(catalog, theirs->kind);
    if (!ours)
        ours = catalog_add_type(catalog, *theirs);

    ours->capabilities = (ours->capabilities & theirs->capabilities) |
                         ((ours->capabilities | theirs->capabilities) & CONTAGIOUS);
    if (strcmp(ours->source, theirs->source) != 0)
        text_replace(&ours->source, text_copy("mixed"));
}

static bool survey(struct merge *merge, struct error *error)
{
    for (size_t i = 0; i < merge->parts.count; i++) {
        struct stream *part = merge->parts.open(merge->parts.context, i, NULL, error);
        if (!part)
            return false;

        vector_push(&merge->kinds, selection_kinds(part->catalog));
        vector_each(type, &part->catalog->types) {
            if ((*type)->kind != TRACK_STATES || !((*type)->capabilities & IS_LEFT_OUT))
                adopt_type(merge->stream.catalog, *type);
        }
        part->close(part);
    }
    return true;
}

static const char *manner_of(unsigned kinds)
{
    if (selection_is_adaptive(kinds))
        return kinds & TRACK_BIT(TRACK_SAMPLES) ? "adaptive, with samples"
                                                : "adaptive, without samples";
    return kinds & TRACK_BIT(TRACK_CALLS) ? "a full trace" : "not a recording of calls";
}

/* An adaptive profile's calls and time are from different tracks, which must be of the same runs.
 */
static bool check_adaptive_parts(const struct merge *merge, struct error *error)
{
    const unsigned compared = TRACK_BIT(TRACK_CALLS) | TRACK_BIT(TRACK_SAMPLES);
    const unsigned *kinds = merge->kinds.items;
    size_t first = 0;
    if (!selection_is_adaptive(merge->stream.choice.shown_kinds))
        return true;

    while (first + 1 < merge->parts.count && !selection_is_adaptive(kinds[first]))
        first++;
    for (size_t i = 0; i < merge->parts.count; i++) {
        if (!(kinds[i] & compared) || !((kinds[i] ^ kinds[first]) & compared))
            continue;

        error_set(error, ERROR_MISMATCH, "%s (%s) cannot be added to %s (%s)",
                  merge->parts.names[i], manner_of(kinds[i]), merge->parts.names[first],
                  manner_of(kinds[first]));
        return error_advise(error, "read them separately, or choose what they share with --track");
    }
    return true;
}

static void warn_of_unwanted(const struct merge *merge)
{
    struct catalog *catalog = merge->stream.catalog;
    unsigned kinds = 0;
    size_t count = 0;

    for (size_t i = 0; i < merge->parts.count; i++) {
        count += !is_wanted(merge, i);
        kinds |= is_wanted(merge, i) ? 0 : merge->kinds.items[i];
    }

    AUTO_FREE char *names = track_kind_names(kinds);
    if (count)
        diagnostics_warn(diagnostics_of(catalog), "files-left-out",
                         "{count:plain} of the {total:plain} files {} no {track}, and {} left out; "
                         "--track shows their {}",
                         count, merge->parts.count, count == 1 ? "has" : "have",
                         track_kind_name(merge->stream.choice.type->kind),
                         count == 1 ? "is" : "are", names);
}

struct stream *merge_open(const struct merge_parts *parts, const struct selection *selection,
                          struct error *error)
{
    struct merge *merge = memory_new(struct merge);
    struct catalog *catalog = catalog_create();

    merge->parts = *parts;
    merge->selection = *selection;
    merge->sink.take = take_batch;
    merge->stream = (struct stream){.catalog = catalog, .step = step_merge, .close = close_merge};
    if (!survey(merge, error) || !selection_choose(selection, &merge->stream, error) ||
        !check_adaptive_parts(merge, error)) {
        close_merge(&merge->stream);
        return NULL;
    }

    if (!selection->keeps_all)
        merge->selection.kind = (int)merge->stream.choice.type->kind;
    warn_of_unwanted(merge);
    return &merge->stream;
}
