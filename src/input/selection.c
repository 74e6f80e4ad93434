#include "input/selection.h"

#include "input/filters/filter.h"
#include "input/outermost.h"
#include "model/stage.h"

#include <limits.h>

/* Exact counts say more than samples, and either says more than one part of the run does. */
static const enum track_kind by_usefulness[TRACK_KINDS] = {
    TRACK_CALLS,      TRACK_INSTRUCTIONS, TRACK_SAMPLES, TRACK_SYSCALLS,
    TRACK_INTERRUPTS, TRACK_COUNTS,       TRACK_STATES,
};

unsigned selection_kinds(const struct catalog *catalog)
{
    unsigned kinds = 0;

    vector_each(type, &catalog->types)
        kinds |= (*type)->capabilities & (HAS_HOST | IS_LEFT_OUT) ? 0 : track_type_kinds(*type);
    return kinds;
}

/*
 * Makes the tracks that have system calls among their calls into tracks of system calls, of one
 * type with any that had nothing else. selection_apply() will leave their calls out.
 */
static struct track_type *split_off_syscalls(struct catalog *catalog, struct track_type *calls)
{
    struct track_type *type = catalog_find_type(catalog, TRACK_SYSCALLS);
    if (!type)
        type = catalog_add_type(
            catalog, track_type_timed(TRACK_SYSCALLS, "syscalls", calls->clock, UINT_MAX));

    type->capabilities &= calls->capabilities & ~(unsigned)HAS_STACKS;
    vector_each(track, &catalog->tracks)
        track->type = track->type == calls ? type : track->type;
    return type;
}

/* Samples give the time if there are any, and their type then speaks for the calls as well. */
static void choose_adaptive(struct stream *stream, unsigned all)
{
    struct catalog *catalog = stream->catalog;
    struct track_type *timed = catalog_find_type(catalog, TRACK_CALLS);
    struct track_type *sampled =
        all & TRACK_BIT(TRACK_SAMPLES) ? catalog_find_type(catalog, TRACK_SAMPLES) : NULL;

    if (sampled) {
        text_replace(&sampled->source, text_copy(timed->source));
        sampled->capabilities |= timed->capabilities & (HAS_CALL_COUNTS | HAS_RESULTS);
        if (!sampled->is_unit_chosen)
            sampled->unit = sampled->weight_unit;
    }

    stream->choice =
        (struct track_choice){sampled ? sampled : timed, all & ~TRACK_BIT(TRACK_STATES), all};
    const struct track_type *states = catalog_find_type(catalog, TRACK_STATES);
    stream->choice.has_tasks = states && states->capabilities & HAS_TASKS;
    stream->choice.adaptive = (struct adaptive_choice){
        .timed = timed,
        .counted = catalog_find_type(catalog, TRACK_COUNTS),
        .sampled = sampled,
    };
}

static bool check_states(unsigned all, struct error *error)
{
    if (all & TRACK_BIT(TRACK_STATES))
        return true;

    error_set(error, ERROR_NOT_FOUND, "it has no waits, as threads' states were not recorded");
    return error_advise(error,
                        "record with --waits, as in `sonde record samples --waits -- ./app`");
}

static bool choose_waits(const struct selection *selection, struct stream *stream,
                         struct error *error)
{
    struct catalog *catalog = stream->catalog;
    unsigned all = selection_kinds(catalog);
    if (!check_states(all, error))
        return false;

    struct track_type *states = catalog_find_type(catalog, TRACK_STATES);
    struct track_type *sampled =
        all & TRACK_BIT(TRACK_SAMPLES) ? catalog_find_type(catalog, TRACK_SAMPLES) : NULL;
    bool is_both = selection->show == SHOW_BOTH;
    if (states->capabilities & HAS_ONLY_RUNNING) {
        error_set(error, ERROR_UNSUPPORTED,
                  "it tells which task ran, but not why the others waited");
        return error_advise(error, "`sonde waits` shows each task's running time");
    }
    if (is_both && (!sampled || sampled->weight_unit == UNIT_EVENTS)) {
        error_set(error, ERROR_UNSUPPORTED, "it has no samples of processor time to add waits to");
        return error_advise(error, "use --show waits; the times of calls include their waits");
    }

    unsigned shown = TRACK_BIT(TRACK_STATES) | (is_both ? TRACK_BIT(TRACK_SAMPLES) : 0);
    stream->choice = (struct track_choice){states, shown, all, .show = selection->show};
    vector_each(other, &catalog->types) {
        bool may_go = *other != states && !((*other)->capabilities & HAS_HOST);
        if (may_go && !(*other == sampled && (is_both || selection->has_timeline)))
            (*other)->capabilities |= IS_LEFT_OUT;
    }
    return true;
}

bool selection_choose(const struct selection *selection, struct stream *stream, struct error *error)
{
    if (selection->show != SHOW_CPU)
        return choose_waits(selection, stream, error);

    struct catalog *catalog = stream->catalog;
    unsigned all = selection_kinds(catalog);
    if (selection_is_adaptive(all) && selection->has_companions && !selection->keeps_all &&
        !selection->wants_each_call) {
        choose_adaptive(stream, all);
        if (all & TRACK_BIT(TRACK_STATES) && !selection->has_timeline)
            catalog_find_type(catalog, TRACK_STATES)->capabilities |= IS_LEFT_OUT;
        return true;
    }
    if (selection->kind == TRACK_STATES && !check_states(all, error))
        return false;

    enum track_kind kind = (enum track_kind)selection->kind;
    struct track_type *blocks = catalog_find_type(catalog, TRACK_INSTRUCTIONS);
    if (kind == TRACK_KINDS && selection->wants_blocks && blocks &&
        blocks->capabilities & HAS_BLOCK_TOTALS)
        kind = TRACK_INSTRUCTIONS;
    for (size_t i = 0; kind == TRACK_KINDS; i++)
        kind = all & TRACK_BIT(by_usefulness[i]) || i + 1 == TRACK_KINDS ? by_usefulness[i] : kind;

    struct track_type *calls = catalog_find_type(catalog, TRACK_CALLS);
    struct track_type *type = catalog_find_type(catalog, kind);
    bool is_split = all & TRACK_BIT(TRACK_CALLS) && calls && calls->capabilities & HAS_RESULTS &&
                    !selection->has_companions && (kind == TRACK_CALLS || kind == TRACK_SYSCALLS);

    if (is_split && kind == TRACK_SYSCALLS)
        type = split_off_syscalls(catalog, calls);
    else if (is_split)
        calls->capabilities &= ~(unsigned)HAS_RESULTS;
    else if (kind == TRACK_CALLS && !(all & TRACK_BIT(kind)))
        type = catalog_find_type(catalog, TRACK_INSTRUCTIONS); /* which gives calls too */

    if (!type || type->capabilities & (HAS_HOST | IS_LEFT_OUT)) {
        AUTO_FREE char *names = track_kind_names(all);
        error_set(error, ERROR_NOT_FOUND, "it has no track of %s", track_kind_name(kind));
        return error_advise(error, "with --track, choose among: %s", names ? names : "none");
    }

    unsigned shown = selection->keeps_all ? all : track_type_kinds(type);
    if (selection->has_companions &&
        (kind == TRACK_SAMPLES || (kind == TRACK_CALLS && type->capabilities & IS_EXACT)))
        shown |= all & TRACK_BIT(TRACK_INTERRUPTS);
    const struct track_type *states = catalog_find_type(catalog, TRACK_STATES);
    stream->choice = (struct track_choice){type, shown, all, is_split,
                                           .has_tasks = states && states->capabilities & HAS_TASKS};

    /* Interrupts, and states on a timeline, are the only companions that have tracks of their own.
     */
    vector_each(other, &catalog->types) {
        bool is_companion =
            ((*other)->kind == TRACK_INTERRUPTS && shown & TRACK_BIT(TRACK_INTERRUPTS)) ||
            ((*other)->kind == TRACK_STATES && selection->has_timeline &&
             (selection->has_companions || selection->keeps_states));
        if (*other != type && !is_companion && !selection->keeps_all &&
            !((*other)->capabilities & HAS_HOST))
            (*other)->capabilities |= IS_LEFT_OUT;
    }

    if (kind == TRACK_INTERRUPTS && !(type->capabilities & IS_EXACT))
        diagnostics_warn(diagnostics_of(catalog), "coarse-interrupt-times",
                         "these times are the timeline's, which can be coarser than a handler; the "
                         "table of handlers has them by the chip's own clock");
    return true;
}

static void keep_chosen(struct stage *stage, const struct batch *batch)
{
    if (catalog_type_of(stage->stream.catalog, batch->track)->capabilities & IS_LEFT_OUT)
        return;

    for (size_t i = 0; i < batch->count; i++)
        batcher_forward(&stage->batcher, batch, &batch->events[i]);
}

static void free_stage(struct stage *stage)
{
    free(stage);
}

/* A counted function's first calls are on one kind of track, and the rest on another. */
static void warn_of_missing_calls(const struct stream *stream)
{
    const struct catalog *catalog = stream->catalog;
    unsigned shown = stream->choice.shown_kinds;
    size_t count = catalog_count_counted(catalog);
    if (!count || selection_is_adaptive(shown))
        return;

    if (shown & TRACK_BIT(TRACK_CALLS))
        diagnostics_warn(diagnostics_of(catalog), "counted-calls-missing",
                         "this has only timed calls, and lacks the later calls of {count} counted "
                         "function{}, whose time goes to the caller; a plain `sonde report` has "
                         "every call",
                         count, units_plural(count));
    else if (shown & TRACK_BIT(TRACK_COUNTS))
        diagnostics_warn(diagnostics_of(catalog), "timed-calls-missing",
                         "these counts lack the calls that were timed before each function was "
                         "switched; a plain `sonde report` has every call");
}

struct stream *selection_apply(struct stream *inner)
{
    static const struct filter only_syscalls = {.keeps = KEEP_SYSCALLS};
    static const struct filter only_functions = {.keeps = KEEP_FUNCTIONS};
    const struct track_choice *choice = &inner->choice;

    warn_of_missing_calls(inner);
    if (choice->adaptive.timed && !choice->adaptive.sampled)
        inner = outermost_keep(inner);
    if (choice->is_split)
        inner = filter_frames(
            choice->type->kind == TRACK_SYSCALLS ? &only_syscalls : &only_functions, inner);

    bool has_others = false;
    vector_each(type, &inner->catalog->types)
        has_others = has_others || (*type)->capabilities & IS_LEFT_OUT;
    if (!has_others)
        return inner;

    struct stage *stage = memory_new(struct stage);
    stage->rewrite = keep_chosen;
    stage->free = free_stage;
    return stage_wrap(stage, inner);
}
