#include "input/filters/filter.h"

#include "input/filters/groups.h"
#include "input/selection.h"
#include "model/batcher.h"
#include "symbols/names.h"

#define SETTING(member) offsetof(struct filter, member)

const struct option_spec filter_options[] = {
    {"focus", 0, OPTION_LIST, SETTING(focus), "GLOB", "only these functions and what they call"},
    {"hide", 0, OPTION_LIST, SETTING(hide), "GLOB",
     "leave these out; their time goes to the caller"},
    {"module", 0, OPTION_LIST, SETTING(modules), "GLOB",
     "only the functions of these programs and libraries"},
    {"group", 0, OPTION_LIST, SETTING(groups), "NAME=GLOB", "show these functions as one, NAME"},
    {"thread", 0, OPTION_LIST, SETTING(threads), "ID|GLOB", "only these threads, by id or name"},
    {"phase", 0, OPTION_LIST, SETTING(phases), "GLOB", "only what happened in these phases"},
    {"run", 0, OPTION_COUNT, SETTING(run), "N", "only the Nth run of each repeated phase, from 1"},
    {"time", 0, OPTION_TEXT, SETTING(time_text), "A..B",
     "only this stretch, as in 1s..1.5s; either end may be left out"},
    {"depth", 0, OPTION_COUNT, SETTING(depth), "N", "only N levels; deeper time goes to the last"},
    {"min-time", 0, OPTION_TEXT, SETTING(min_time_text), "TIME",
     "leave out shorter calls; their time goes to the caller"},
    {0},
};

bool filter_parse(struct filter *filter, struct error *error)
{
    if (filter->time_text && !units_parse_range(filter->time_text, &filter->time, error))
        return error_prefix(error, "--time");
    if (filter->min_time_text && !units_parse_time(filter->min_time_text, &filter->min_time, error))
        return error_prefix(error, "--min-time");
    return groups_check(&filter->groups, error);
}

struct filter filter_for_waits(const struct filter *filter)
{
    struct filter wider = *filter;

    wider.threads = wider.focus = (text_list){0};
    wider.min_time = 0;
    return wider;
}

bool filter_keeps_phase(const struct filter *filter, const char *name)
{
    if (name && filter->exact_phase)
        return strcmp(name, filter->exact_phase) == 0;
    return name && (!filter->phases.count || name_matches_any(&filter->phases, name));
}

static bool check_unit(const char *text, const struct track_type *type, struct error *error)
{
    enum unit unit = type->clock;
    if (!text || unit == UNIT_NANOSECONDS || !units_names_clock_time(text))
        return true;

    error_set(error, ERROR_USAGE, "'%s' is in seconds, and this profile's clock counts %s", text,
              unit_name(unit));
    return error_advise(error, "give numbers as `sonde replay` shows them, as in 500%s",
                        unit_name(unit));
}

static bool check_support(const struct filter *filter, const struct stream *stream,
                          struct error *error)
{
    const struct track_type *type = stream->choice.type;
    bool cuts_time =
        filter_cuts_time(filter) || (filter->copies_phases && stream->catalog->phases.count);

    if (cuts_time && !(type->capabilities & HAS_TIMELINE)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "it holds totals and no timeline, so it cannot be cut by time or phase");
        return error_advise(error, "leave that option out, or record every event");
    }
    if (filter->min_time && track_type_is_sampled(type)) {
        error_set(error, ERROR_UNSUPPORTED, "samples do not tell how long a call took");
        return error_advise(error, "leave out --min-time");
    }
    if (filter->min_time && type->kind == TRACK_STATES) {
        error_set(error, ERROR_UNSUPPORTED, "states do not tell how long a call took");
        return error_advise(error, "leave out --min-time, or use it with `sonde waits`");
    }
    return check_unit(filter->time_text, type, error) &&
           check_unit(filter->min_time_text, type, error);
}

/* The other runs leave the catalog, so that every table and timeline agrees with the events. */
static bool choose_run(const struct filter *filter, struct catalog *catalog, struct error *error)
{
    struct map runs = {0};
    uint64_t most = 0;
    size_t kept = 0;

    vector_each(phase, &catalog->phases) {
        uint64_t key = map_key_of_text(phase->pid, phase->name);
        map_add(&runs, key, 1);

        uint64_t run = map_get(&runs, key);
        if (filter_keeps_phase(filter, phase->name))
            most = MAX(most, run);
        if (run == filter->run)
            catalog->phases.items[kept++] = *phase;
        else
            free(phase->name);
    }
    catalog->phases.count = kept;
    map_free(&runs);
    if (most >= filter->run)
        return true;

    error_set(error, ERROR_NOT_FOUND, "no %sphase has a run %s; the most that one has is %s",
              filter->phases.count ? "such " : "", units_count(filter->run).text,
              units_count(most).text);
    return error_advise(error, "`sonde report` lists the phases and their runs");
}

static bool is_in_focus(const struct filter *filter, const struct catalog *catalog, uint32_t id)
{
    if (!filter->focus.count)
        return true;

    AUTO_FREE char *group = groups_name_of(filter, catalog, id);
    return (group && name_matches_any(&filter->focus, group)) ||
           name_matches_any(&filter->focus,
                            catalog_function_name(catalog, id, &(struct spare_name){0}));
}

/*
 * Counts have no callers, and the stacks of timed calls lack counted functions. So it may not be
 * known which of a function's calls a filter keeps.
 */
static void mark_unknown_calls(const struct filter *filter, const struct stream *stream)
{
    struct catalog *catalog = stream->catalog;
    bool cuts_all = filter->min_time || (filter->depth && !stream->choice.adaptive.timed);
    bool has_counted = false;
    bool has_counted_focus = false;

    for (uint32_t id = 0; id < catalog->functions.count; id++) {
        if (catalog->functions.items[id].is_counted) {
            has_counted = true;
            has_counted_focus |= filter->focus.count && is_in_focus(filter, catalog, id);
        }
    }

    for (uint32_t id = 0; has_counted && id < catalog->functions.count; id++) {
        struct function *function = &catalog->functions.items[id];

        function->lacks_calls |= function->is_counted && cuts_all;
        if (function->is_counted || has_counted_focus)
            function->lacks_calls |= !is_in_focus(filter, catalog, id);
    }

    if (has_counted && (filter->focus.count || filter->depth || filter->min_time))
        diagnostics_warn(diagnostics_of(catalog), "counts-unfiltered",
                         "counted calls have no callers and no lengths, so --focus, --depth and "
                         "--min-time leave some functions' calls unknown; record with "
                         "--keep-timed for those that matter");
    if (has_counted_focus && !(stream->choice.shown_kinds & TRACK_BIT(TRACK_SAMPLES)))
        diagnostics_warn(diagnostics_of(catalog), "focus-counted",
                         "--focus names a counted function, and there are no samples, so the time "
                         "under it is only that of its first calls; record with --keep-timed");
    if (has_counted && filter->time.end)
        diagnostics_warn(diagnostics_of(catalog), "counts-coarse",
                         "calls are counted in stretches of about 50 ms, so at each end of --time "
                         "a counted function's calls may be off by that much; phases are exact");
}

void filter_defer(const struct filter *filter, struct track_choice *choice)
{
    if (choice->adaptive.timed) {
        choice->adaptive.depth = filter->depth;
        choice->adaptive.has_focus = filter->focus.count;
    }
}

static bool check_block_totals(const struct filter *filter, const struct stream *inner,
                               struct error *error)
{
    if (!(inner->choice.type->capabilities & HAS_BLOCK_TOTALS) || !filter->time.end)
        return true;

    error_set(error, ERROR_UNSUPPORTED, "it knows how often each instruction ran, but not when");
    return error_advise(error, "record the part that you want with --phase, and select that");
}

struct stream *filter_apply(const struct filter *filter, struct stream *inner, struct error *error)
{
    if (!check_support(filter, inner, error) || !check_block_totals(filter, inner, error) ||
        (filter->run && !choose_run(filter, inner->catalog, error))) {
        inner->close(inner);
        return NULL;
    }

    filter_defer(filter, &inner->choice);
    if (selection_is_adaptive(inner->choice.shown_kinds))
        mark_unknown_calls(filter, inner);

    if (filter->threads.count || filter_cuts_time(filter) || filter->copies_phases)
        return filter_window(filter, inner);
    return filter_calls(filter, inner);
}

struct stream *filter_calls(const struct filter *filter, struct stream *inner)
{
    if (filter->focus.count || filter->hide.count || filter->modules.count || filter->depth ||
        filter->groups.count || filter->groups_modules)
        inner = filter_frames(filter, inner);
    return filter->min_time ? filter_short_calls(filter->min_time, inner) : inner;
}

void filter_fold_summary(struct batcher *output, const struct batch *batch,
                         const struct event *event)
{
    const struct detail *detail = event_detail(batch, event);
    uint64_t values[SUMMARY_VALUES] = {
        [SUMMARY_SELF] = detail_value(detail, SUMMARY_SELF),
        [SUMMARY_PROBES] = detail_value(detail, SUMMARY_PROBES),
    };

    batcher_add_detailed(output, EVENT_SUMMARY, 0, event->time,
                         &(struct detail){DETAIL_SUMMARY, values, SUMMARY_VALUES});
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->focus.count && !filter->hide.count && !filter->modules.count &&
           !filter->threads.count && !filter->phases.count && !filter->time.end && !filter->depth &&
           !filter->min_time && !filter->groups.count && !filter->run;
}
