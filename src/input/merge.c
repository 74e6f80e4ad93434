#include "input/merge.h"

#include "base/bytes.h"
#include "base/map.h"
#include "model/periods.h"

struct merge {
    struct stream stream;
    struct merge_parts parts;
    size_t index;
    struct stream *part;
    struct sink sink;
    struct sink *output;

    /* From the part's ids to 1 + ours, or 0. */
    id_list functions;
    id_list threads;

    /* If threads are pooled: how many of ours this part uses, and all the costs there have been. */
    uint32_t pooled;
    double probe_costs;
    double calibrated;

    /* Of this part's samples; and the weight of one in the first part that had any. */
    double samples;
    double weight;
    double usual_weight;

    struct map modules;
    struct map by_address;
    struct map by_name;
    VECTOR(uint64_t) builds; /* by our function: the last build that it stood for a function of */
    struct event events[BATCH_CAPACITY];
};

static uint64_t build_of(const struct module *module)
{
    struct build_id_hex hex = build_id_hex(&module->build_id);
    return map_key_of_text(0, module->build_id.size ? hex.text : module->path);
}

static uint32_t adopt_module(struct merge *merge, const struct module *module)
{
    uint64_t key = build_of(module);
    if (!map_get(&merge->modules, key))
        map_put(&merge->modules, key, 1 + catalog_add_module(merge->stream.catalog, module));
    return (uint32_t)map_get(&merge->modules, key) - 1;
}

static uint32_t adopt_function(struct merge *merge, uint32_t id)
{
    const struct catalog *theirs = merge->part->catalog;
    struct function function = theirs->functions.items[id];
    const struct module *module =
        function.module == NO_MODULE ? NULL : &theirs->modules.items[function.module];
    struct spare_name spare;
    const char *name = catalog_function_name(theirs, id, &spare);

    uint64_t build = module ? build_of(module) : 0;
    uint64_t address_key = map_key_of_text(build ^ function.address, name);
    uint64_t known = map_get(&merge->by_address, address_key);
    if (known)
        return (uint32_t)known - 1;

    /* Two functions of one build are never the same, whatever their names. */
    uint64_t name_key = map_key_of_text(map_key_of_text(map_key_of_text(0, name), function.file),
                                        catalog_module_name(theirs, id));
    known = map_get(&merge->by_name, name_key);
    if (!known || merge->parts.keeps_builds_apart || merge->builds.items[known - 1] == build) {
        function.module = module ? adopt_module(merge, module) : NO_MODULE;
        known = 1 + catalog_add_function(merge->stream.catalog, &function);
        map_put(&merge->by_name, name_key, known);
    }
    *vector_reach(&merge->builds, known - 1) = build;
    map_put(&merge->by_address, address_key, known);
    return (uint32_t)known - 1;
}

static uint32_t adopt_thread(struct merge *merge, const struct thread *thread)
{
    struct catalog *ours = merge->stream.catalog;
    if (!merge->parts.pools_threads)
        return catalog_add_thread(ours, thread);

    if (merge->pooled == ours->threads.count)
        catalog_add_thread(ours, thread);
    ours->threads.items[merge->pooled].probe_cost = thread->probe_cost;
    merge->probe_costs += thread->probe_cost;
    merge->calibrated += thread->probe_cost != 0;
    return merge->pooled++;
}

/* The next part starts with empty stacks. In the end, each thread has the mean cost of a probe. */
static bool release_pool(struct merge *merge, struct error *error)
{
    for (; merge->pooled; merge->pooled--) {
        struct batch end = {
            .thread = merge->pooled - 1, .ends_thread = true, .events = merge->events};
        if (!merge->output->take(merge->output, &end, error))
            return false;
    }

    if (merge->calibrated > 0 && merge->index + 1 == merge->parts.count) {
        vector_each(thread, &merge->stream.catalog->threads)
            thread->probe_cost = (uint32_t)(merge->probe_costs / merge->calibrated + 0.5);
    }
    return true;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct merge *merge = CONTAINER_OF(sink, struct merge, sink);
    const struct thread *their_thread = &merge->part->catalog->threads.items[batch->thread];
    uint32_t *thread = vector_reach(&merge->threads, batch->thread);
    if (!*thread)
        *thread = 1 + adopt_thread(merge, their_thread);

    for (size_t i = 0; i < batch->count; i++) {
        struct event event = batch->events[i];
        if (event_pushes(event.kind)) {
            uint32_t *function = vector_reach(&merge->functions, event.id);
            if (!*function)
                *function = 1 + adopt_function(merge, event.id);
            event.id = *function - 1;
        }
        if (event.kind == EVENT_SAMPLE && event.detail) {
            merge->samples += (double)detail_value(event_detail(batch, &event), SAMPLE_COUNT);
            merge->weight += (double)detail_value(event_detail(batch, &event), SAMPLE_WEIGHT);
        }
        merge->events[i] = event;
    }

    struct batch ours = *batch;
    ours.thread = *thread - 1;
    ours.events = merge->events;
    ours.watermark = 0;
    periods_note_batch(merge->stream.catalog, &ours);
    return merge->output->take(merge->output, &ours, error);
}

static void compare_rates(struct merge *merge)
{
    const double tolerance = 1.25;
    struct catalog *ours = merge->stream.catalog;
    double each = merge->samples > 0 ? merge->weight / merge->samples : 0;

    merge->usual_weight = merge->usual_weight > 0 ? merge->usual_weight : each;
    if (ours->unit == UNIT_SAMPLES && ours->weight_unit != UNIT_SAMPLES && each > 0 &&
        (each > merge->usual_weight * tolerance || merge->usual_weight > each * tolerance))
        catalog_warn(ours,
                     "the files were sampled at different rates, so counts of samples give "
                     "wrong shares; use --unit %s",
                     unit_name(merge->part->catalog->weight_unit));
    merge->samples = 0;
    merge->weight = 0;
}

static void close_part(struct merge *merge)
{
    struct catalog *ours = merge->stream.catalog;
    const struct catalog *theirs = merge->part->catalog;

    ours->is_cut = ours->is_cut || theirs->is_cut;
    if (theirs->written_at && (!ours->written_at || theirs->written_at < ours->written_at))
        ours->written_at = theirs->written_at;
    ours->capabilities =
        (ours->capabilities & theirs->capabilities) |
        ((ours->capabilities | theirs->capabilities) & (HAS_ESTIMATES | HAS_INLINING));
    vector_each(gap, &theirs->gaps)
        catalog_add_gaps(ours, gap->cause, gap->remedy, gap->count, gap->lost);
    vector_each(warning, &theirs->warnings)
        catalog_warn(ours, "%s: %s", merge->parts.names[merge->index], *warning);
    vector_each(phase, &theirs->phases)
        catalog_add_phase(ours, phase);

    compare_rates(merge);
    merge->part->close(merge->part);
    merge->part = NULL;
    merge->functions.count = 0;
    merge->threads.count = 0;
    merge->index++;
}

/* Weights of one event add up, whether or not each file by itself would be shown by them. */
static bool units_agree(struct catalog *ours, const struct catalog *theirs)
{
    if ((ours->capabilities ^ theirs->capabilities) & HAS_SAMPLES)
        return false;
    if (!(ours->capabilities & HAS_SAMPLES))
        return ours->unit == theirs->unit;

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
        catalog_warn(ours,
                     "samples that count %s are added to samples that count %s, so the shares "
                     "are of neither; read the files apart",
                     periods_event(theirs), periods_event(ours));
    ours->weight_unit = UNIT_SAMPLES;
    return true;
}

static const char *counted_in(const struct catalog *catalog)
{
    return catalog->capabilities & HAS_SAMPLES && !catalog->is_unit_chosen
               ? periods_event(catalog)
               : unit_name(catalog->unit);
}

static bool check_likeness(const struct merge *merge, struct error *error)
{
    struct catalog *ours = merge->stream.catalog;
    const struct catalog *theirs = merge->part->catalog;

    if (strcmp(ours->source, theirs->source) != 0)
        text_replace(&ours->source, text_copy("mixed"));
    if (units_agree(ours, theirs))
        return true;

    error_set(error, "%s (%s%s) cannot be added to %s (%s%s)", merge->parts.names[merge->index],
              counted_in(theirs), theirs->capabilities & HAS_SAMPLES ? ", sampled" : "",
              merge->parts.names[0], counted_in(ours),
              ours->capabilities & HAS_SAMPLES ? ", sampled" : "");
    return error_advise(error, "read them apart, or pick a unit that both offer with --unit");
}

static enum step step_merge(struct stream *stream, struct sink *sink, struct error *error)
{
    struct merge *merge = CONTAINER_OF(stream, struct merge, stream);
    if (merge->index == merge->parts.count)
        return STEP_END;

    if (!merge->part) {
        merge->part = merge->parts.open(merge->parts.context, merge->index, error);
        if (!merge->part || !check_likeness(merge, error))
            return STEP_FAILED;
    }

    merge->output = sink;
    enum step step = merge->part->step(merge->part, &merge->sink, error);
    stream->progress = ((double)merge->index + merge->part->progress) / (double)merge->parts.count;
    if (step != STEP_END)
        return step;
    if (!release_pool(merge, error))
        return STEP_FAILED;

    /* Again, for its periods may have turned out to differ. */
    if (!check_likeness(merge, error))
        return STEP_FAILED;
    close_part(merge);
    return STEP_BUSY;
}

static void close_merge(struct stream *stream)
{
    struct merge *merge = CONTAINER_OF(stream, struct merge, stream);

    if (merge->part)
        merge->part->close(merge->part);
    vector_free(&merge->functions);
    vector_free(&merge->threads);
    vector_free(&merge->builds);
    map_free(&merge->modules);
    map_free(&merge->by_address);
    map_free(&merge->by_name);
    catalog_free(stream->catalog);
    free(merge);
}

struct stream *merge_open(const struct merge_parts *parts, struct error *error)
{
    struct stream *first = parts->open(parts->context, 0, error);
    if (!first)
        return NULL;

    const struct catalog *theirs = first->catalog;
    struct merge *merge = memory_new(struct merge);
    merge->parts = *parts;
    merge->part = first;
    merge->sink.take = take_batch;
    merge->stream = (struct stream){
        .catalog = catalog_create(theirs->source, theirs->unit, theirs->capabilities),
        .step = step_merge,
        .close = close_merge,
    };
    merge->stream.catalog->weight_unit = theirs->weight_unit;
    merge->stream.catalog->sample_time_unit = theirs->sample_time_unit;
    merge->stream.catalog->is_unit_chosen = theirs->is_unit_chosen;
    if (theirs->weight_unit == UNIT_EVENTS)
        catalog_set_fact(merge->stream.catalog, PERIODS_EVENT_FACT, "%s", periods_event(theirs));
    return &merge->stream;
}
