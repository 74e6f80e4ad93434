#include "input/inlined.h"
#include "model/stack_setter.h"
#include "model/stage.h"
#include "symbols/inlining.h"

/* A histogram's bin that is wider than an instruction may hold several inlined functions. */
#define WIDEST_SPAN 4

#define NOTABLE_PART 100

struct track_stacks {
    id_list given; /* both are outermost first */
    id_list shown;
};

struct expander {
    struct stage stage;
    struct inlining inlining;
    VECTOR(struct track_stacks) tracks;
    id_list wanted; /* innermost first */

    uint64_t samples;
    uint64_t unplaced; /* those that do not say where in their function they fell */
    uint64_t uncalled; /* those that have callers, and do not say where the calls are */
};

static void show_wanted(struct expander *expander, struct track_stacks *stacks, uint64_t time)
{
    stack_set(&stacks->shown, expander->wanted.items, expander->wanted.count, time,
              &expander->stage.batcher);
    expander->wanted.count = 0;
}

static void show_as_given(struct expander *expander, struct track_stacks *stacks, uint64_t time)
{
    for (size_t i = stacks->given.count; i-- > 0;)
        vector_push(&expander->wanted, stacks->given.items[i]);
    show_wanted(expander, stacks, time);
}

static void take_sample(struct expander *expander, struct track_stacks *stacks,
                        const struct event *event, const struct detail *detail)
{
    const id_list *given = &stacks->given;
    uint32_t top = *vector_last(given);
    uint64_t count = detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    size_t callers = given->count - 1;

    /* A filter may have changed the stack since the calls were noted. */
    bool has_calls = detail && detail->value_count == SAMPLE_CALLS + callers;
    expander->samples += count;
    expander->uncalled += callers && !has_calls ? count : 0;

    bool is_placed = event->id != NO_OFFSET && detail_value(detail, SAMPLE_SPAN) <= WIDEST_SPAN;
    if (!is_placed && expander->stage.stream.catalog->functions.items[top].address)
        expander->unplaced += count;
    inlining_note(&expander->inlining, top, count);

    uint32_t offset = inlining_add_frame(&expander->inlining, top,
                                         is_placed ? event->id : NO_OFFSET, &expander->wanted);
    for (size_t i = 0; i < callers; i++)
        inlining_add_frame(&expander->inlining, given->items[callers - 1 - i],
                           has_calls ? (uint32_t)detail->values[SAMPLE_CALLS + i] : NO_OFFSET,
                           &expander->wanted);
    show_wanted(expander, stacks, event->time);

    struct detail without_calls = detail ? *detail : (struct detail){0};
    without_calls.value_count = MIN(without_calls.value_count, SAMPLE_VALUES);
    batcher_add_detailed(&expander->stage.batcher, EVENT_SAMPLE, is_placed ? offset : event->id,
                         event->time, detail ? &without_calls : NULL);
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct expander *expander = CONTAINER_OF(stage, struct expander, stage);
    struct track_stacks *stacks = vector_reach(&expander->tracks, batch->track);
    bool is_sampled = track_type_is_sampled(catalog_type_of(stage->stream.catalog, batch->track));

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (!is_sampled) {
            batcher_forward(&stage->batcher, batch, event);
        } else if (event_pushes(event->kind)) {
            vector_push(&stacks->given, event->id);
        } else if (event_pops(event->kind)) {
            if (!--stacks->given.count)
                show_as_given(expander, stacks, event->time);
        } else if (event->kind == EVENT_SAMPLE && stacks->given.count) {
            take_sample(expander, stacks, event, event_detail(batch, event));
        } else {
            show_as_given(expander, stacks, event->time);
            batcher_forward(&stage->batcher, batch, event);
        }
    }
    if (batch->ends_track) {
        vector_free(&stacks->given);
        vector_free(&stacks->shown);
    }
}

static void warn_of_limits(struct stage *stage)
{
    const struct expander *expander = CONTAINER_OF(stage, struct expander, stage);
    struct diagnostics *diagnostics = diagnostics_of(expander->stage.stream.catalog);
    const char *remedy = "record samples anew, with --inlined";

    inlining_judge(&expander->inlining, 1, "samples");
    if (expander->unplaced * NOTABLE_PART > expander->samples)
        diagnostics_warn(diagnostics, "inlined-partial",
                         "{count} of {total} samples lack their exact address, so "
                         "inlined functions count as their callers; {}",
                         expander->unplaced, expander->samples, remedy);
    else if (expander->uncalled * NOTABLE_PART > expander->samples)
        diagnostics_warn(diagnostics, "inlined-partial",
                         "{count} of {total} samples lack their callers' call sites, so an "
                         "inlined function's total lacks the calls that it made; {}",
                         expander->uncalled, expander->samples, remedy);
}

static void free_expander(struct stage *stage)
{
    struct expander *expander = CONTAINER_OF(stage, struct expander, stage);

    vector_each(stacks, &expander->tracks) {
        vector_free(&stacks->given);
        vector_free(&stacks->shown);
    }
    vector_free(&expander->tracks);
    vector_free(&expander->wanted);
    symbolizer_free(expander->inlining.symbolizer);
    inlining_free(&expander->inlining);
    free(expander);
}

struct stream *inlined_show(struct stream *inner, struct image_cache *images)
{
    struct catalog *catalog = inner->catalog;
    struct track_type *type = inner->choice.type;

    /* A source that keeps sites has found what is inlined at each. */
    bool has_inlined = metadata_find(metadata_of(catalog), METADATA_INLINED) ||
                       type->capabilities & HAS_INLINING || catalog->sites.count;
    bool shows_samples = inner->choice.shown_kinds & TRACK_BIT(TRACK_SAMPLES);
    bool can_have_inlined = type->kind != TRACK_CALLS && type->capabilities & HAS_STACKS &&
                            !(type->capabilities & HAS_STEPS);
    bool has_effect = track_type_is_sampled(type) || (has_inlined && can_have_inlined);

    if (!has_effect)
        inlining_warn_of_no_effect(catalog, type);
    if (has_inlined || !shows_samples)
        return inner;

    inlining_declare(catalog);

    struct expander *expander = memory_new(struct expander);
    expander->inlining = (struct inlining){catalog, symbolizer_create(catalog, images)};
    symbolizer_follow(expander->inlining.symbolizer, false);
    expander->stage.rewrite = rewrite;
    expander->stage.free = free_expander;
    expander->stage.finish = warn_of_limits;
    return stage_wrap(&expander->stage, inner);
}
