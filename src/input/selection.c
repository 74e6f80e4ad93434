#include "input/selection.h"

#include "input/filters/filter.h"
#include "model/nest.h"
#include "model/stage.h"

/* Exact counts say more than samples, and either says more than one part of the run does. */
static const enum track_kind by_usefulness[TRACK_KINDS] = {
    TRACK_CALLS, TRACK_INSTRUCTIONS, TRACK_SAMPLES, TRACK_SYSCALLS, TRACK_INTERRUPTS, TRACK_STATES,
};

struct nesting {
    struct stream stream;
    struct stream *inner;
    struct nest *nest;
};

static enum step step_nesting(struct stream *stream, struct sink *sink, struct error *error)
{
    struct nesting *nesting = CONTAINER_OF(stream, struct nesting, stream);
    enum step step = nesting->inner->step(nesting->inner, nest_sink(nesting->nest, sink), error);

    stream->progress = nesting->inner->progress;
    return step != STEP_END || nest_finish(nesting->nest, error) ? step : STEP_FAILED;
}

static void close_nesting(struct stream *stream)
{
    struct nesting *nesting = CONTAINER_OF(stream, struct nesting, stream);

    nest_free(nesting->nest);
    nesting->inner->close(nesting->inner);
    free(nesting);
}

struct stream *selection_nest(struct stream *inner)
{
    struct nest *nest = nest_create(inner->catalog);
    if (!nest)
        return inner;

    struct nesting *nesting = memory_new(struct nesting);
    *nesting = (struct nesting){inner[0], inner, nest};
    nesting->stream.step = step_nesting;
    nesting->stream.close = close_nesting;
    return &nesting->stream;
}

unsigned selection_kinds(const struct catalog *catalog)
{
    unsigned kinds = 0;

    vector_each(type, &catalog->types)
        kinds |= track_type_kinds(*type);
    return kinds;
}

/* An instruction trace gives calls, and system calls may be among the calls. */
static struct track_type *find_type(const struct catalog *catalog, enum track_kind kind)
{
    struct track_type *type = catalog_find_type(catalog, kind);
    struct track_type *calls = catalog_find_type(catalog, TRACK_CALLS);

    if (kind == TRACK_CALLS && !type)
        return catalog_find_type(catalog, TRACK_INSTRUCTIONS);
    if (kind == TRACK_SYSCALLS && (!type || type->capabilities & HAS_HOST) && calls &&
        calls->capabilities & HAS_RESULTS)
        return calls;
    return type;
}

bool selection_choose(const struct selection *selection, struct stream *stream, struct error *error)
{
    struct catalog *catalog = stream->catalog;
    unsigned all = selection_kinds(catalog);
    enum track_kind kind = (enum track_kind)selection->kind;
    for (size_t i = 0; kind == TRACK_KINDS; i++)
        kind = all & TRACK_BIT(by_usefulness[i]) ? by_usefulness[i] : kind;

    struct track_type *type = find_type(catalog, kind);
    if (!type) {
        char *names = track_kind_names(all);
        error_set(error, ERROR_NOT_FOUND, "it has no track of %s", track_kind_name(kind));
        error_advise(error, "with --track, choose among: %s", names);
        free(names);
        return false;
    }

    /* One half of a nested track: selection_apply() will leave the other out. */
    bool is_split =
        type->kind == TRACK_CALLS && type->capabilities & HAS_RESULTS && !selection->has_companions;
    if (is_split && kind == TRACK_SYSCALLS) {
        type->kind = TRACK_SYSCALLS;
        type->capabilities &= ~(unsigned)HAS_STACKS;
        text_replace(&type->source, text_copy("syscalls"));
    } else if (is_split) {
        type->capabilities &= ~(unsigned)HAS_RESULTS;
    }

    unsigned shown = selection->keeps_all ? all : track_type_kinds(type);
    if (selection->has_companions && kind == TRACK_SAMPLES)
        shown |= all & TRACK_BIT(TRACK_INTERRUPTS);
    stream->choice = (struct track_choice){type, shown, all, is_split};

    if (kind == TRACK_INTERRUPTS)
        diagnostics_warn(diagnostics_of(catalog), "coarse-interrupt-times",
                         "these times are the timeline's, which can be coarser than a handler; the "
                         "table of handlers has them by the chip's own clock");
    return true;
}

static void keep_chosen(struct stage *stage, const struct batch *batch)
{
    enum track_kind kind = catalog_type_of(stage->stream.catalog, batch->track)->kind;
    if (!(stage->stream.choice.shown_kinds & TRACK_BIT(kind)))
        return;

    for (size_t i = 0; i < batch->count; i++)
        batcher_forward(&stage->batcher, batch, &batch->events[i]);
}

static void free_stage(struct stage *stage)
{
    free(stage);
}

struct stream *selection_apply(struct stream *inner)
{
    static const struct filter only_syscalls = {.keeps = KEEP_SYSCALLS};
    static const struct filter only_functions = {.keeps = KEEP_FUNCTIONS};
    const struct track_choice *choice = &inner->choice;

    if (choice->is_split)
        inner = filter_frames(
            choice->type->kind == TRACK_SYSCALLS ? &only_syscalls : &only_functions, inner);
    if (choice->shown_kinds == choice->all_kinds)
        return inner;

    struct stage *stage = memory_new(struct stage);
    stage->rewrite = keep_chosen;
    stage->free = free_stage;
    return stage_wrap(stage, inner);
}
