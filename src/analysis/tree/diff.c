#include "analysis/tree/diff.h"

#include "analysis/timeline/phases.h"
#include "model/exit_status.h"
#include "model/periods.h"
#include "symbols/names.h"

#define MOST_WARNINGS 20

void diff_warn(struct diff *diff, struct message warning, const char *remedy)
{
    if (remedy && *remedy)
        text_append(&warning.text, "; ", remedy);
    if (diff->warnings.count < MOST_WARNINGS)
        vector_push(&diff->warnings, warning);
    else
        message_free(&warning);
}

bool diff_has_warning(const struct diff *diff, const char *code)
{
    vector_each(warning, &diff->warnings) {
        if (strcmp(warning->code, code) == 0)
            return true;
    }
    return false;
}

static uint32_t row_of(struct diff *diff, const char *full_name)
{
    char *name = name_without_clone(full_name);
    uint64_t *index = string_map_at(&diff->rows_by_name, name);

    if (*index)
        free(name);
    else
        *index = 1 + vector_push(&diff->rows, (struct diff_row){.name = name});
    return (uint32_t)*index - 1;
}

static uint32_t path_of(struct diff *diff, uint32_t parent, uint32_t row)
{
    return (uint32_t)map_index(&diff->paths_by_key, (uint64_t)parent << 32 | row, &diff->paths,
                               (struct diff_path){row, parent});
}

/* A profile, as it is being added. */
struct diff_run {
    const struct profile *profile;
    double scale;                  /* from its unit and its repetitions to the diff's */
    double *squares;               /* by node: tree_squared_samples() of it and its callees */
    struct observation *truncated; /* by node: how much of its total lacks frames */
};

static double *sum_squares(const struct tree *tree)
{
    double *squares = memory_zeroed(tree->nodes.count + 1, sizeof(*squares));

    for (size_t i = tree->nodes.count; i-- > 0;) {
        if (tree->nodes.items[i].parent != NO_NODE) {
            squares[i] += tree_squared_samples(tree, i);
            squares[tree->nodes.items[i].parent] += squares[i];
        }
    }
    return squares;
}

/* Samples are taken to arrive as Poisson's do, so a sum of them varies by their squares. */
static struct observation observe(const struct diff_run *run, uint64_t amount, double squares)
{
    return (struct observation){(double)amount * run->scale, squares * run->scale * run->scale};
}

static void add_observation(struct observation *sum, struct observation seen)
{
    sum->value += seen.value;
    sum->sampling_variance += seen.sampling_variance;
}

static void add_amount(struct spread *spread, const struct diff_run *run, uint64_t amount,
                       double squares)
{
    add_observation(&spread->in_this_run, observe(run, amount, squares));
}

/* A path lacks frames if the mark is anywhere in it, above a node or below. */
static struct observation *sum_truncated(const struct diff_run *run)
{
    const struct tree *tree = run->profile->tree;
    struct observation *sums = memory_zeroed(tree->nodes.count + 1, sizeof(*sums));
    AUTO_FREE bool *is_marked = memory_zeroed(tree->nodes.count + 1, sizeof(*is_marked));

    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        is_marked[i] = node->parent != NO_NODE &&
                       (is_marked[node->parent] ||
                        function_is_truncation(&tree->catalog->functions.items[node->function]));
    }
    for (size_t i = tree->nodes.count; i-- > 0;) {
        uint32_t parent = tree->nodes.items[i].parent;

        if (is_marked[i])
            sums[i] = observe(run, run->profile->paths[i].total, run->squares[i]);
        if (parent != NO_NODE)
            add_observation(&sums[parent], sums[i]);
    }
    return sums;
}

static void note_manner(struct diff_row *row, const struct profile *profile, uint32_t function)
{
    bool is_counted = profile->catalog->functions.items[function].is_counted;

    row->is_counted |= is_counted;
    row->is_timed |= !is_counted;
    row->lacks_calls |= !profile_knows_calls(profile, function);
}

static void add_paths(struct diff *diff, enum side_index side, const struct diff_run *run,
                      uint32_t root)
{
    const struct profile *profile = run->profile;
    uint32_t current = NO_NODE;

    for (struct walk walk = walk_start(profile, root); walk_next(&walk);) {
        uint32_t function = walk_node(&walk)->function;
        if (profile->catalog->functions.items[function].is_placeholder)
            continue;
        if (walk.is_leaving) {
            diff->rows.items[diff->paths.items[current].row].nesting--;
            current = diff->paths.items[current].parent;
            continue;
        }

        struct spare_name spare;
        const struct path *own = walk_path(&walk);
        uint32_t index = row_of(diff, catalog_function_name(profile->catalog, function, &spare));
        current = path_of(diff, current, index);
        diff->paths.items[current].self[side] += (double)own->self * run->scale;
        diff->paths.items[current].total[side] += (double)own->total * run->scale;

        struct diff_row *row = &diff->rows.items[index];
        add_amount(&row->spreads[MEASURE_SELF][side], run, own->self,
                   tree_squared_samples(profile->tree, walk.node));
        if (!row->nesting++) {
            add_amount(&row->spreads[MEASURE_TOTAL][side], run, own->total,
                       run->squares[walk.node]);
            add_observation(&row->spreads[MEASURE_TRUNCATED][side].in_this_run,
                            run->truncated[walk.node]);
        }
        row->spreads[MEASURE_CALLS][side].in_this_run.value += (double)walk_node(&walk)->calls;
        note_manner(row, profile, function);
    }
}

static void scale_earlier_runs(struct diff *diff, double scale)
{
    for (enum side_index side = 0; side < SIDES; side++) {
        spread_scale(&diff->sides[side].total, scale);
        spread_scale(&diff->sides[side].truncated, scale);
        vector_each(row, &diff->rows) {
            spread_scale(&row->spreads[MEASURE_SELF][side], scale);
            spread_scale(&row->spreads[MEASURE_TOTAL][side], scale);
            spread_scale(&row->spreads[MEASURE_TRUNCATED][side], scale);
        }
        vector_each(path, &diff->paths) {
            path->self[side] *= scale;
            path->total[side] *= scale;
        }
    }
}

/* A run that is in samples has one period, so its weights follow from its counts. */
static void weigh_if_periods_differ(struct diff *diff, struct diff_run *run)
{
    const struct profile *profile = run->profile;
    const struct diff_side *sides = diff->sides;
    double samples = sides[SIDE_BASE].samples + sides[SIDE_TEST].samples;
    double earlier = (sides[SIDE_BASE].weight + sides[SIDE_TEST].weight) / MAX(samples, 1);
    double period = (double)profile->weight / (double)MAX(profile->samples, 1);

    if (diff->unit == UNIT_SAMPLES && profile->type->unit == UNIT_SAMPLES &&
        !(samples > 0 && profile->samples && periods_differ(earlier, period)))
        return;

    if (diff->unit == UNIT_SAMPLES)
        scale_earlier_runs(diff, earlier);
    if (profile->type->unit == UNIT_SAMPLES)
        run->scale = period;
    diff->unit = profile->type->weight_unit;
}

static bool agree_on_unit(struct diff *diff, struct diff_run *run, struct error *error)
{
    const struct track_type *type = run->profile->type;
    bool has_weights = track_type_is_sampled(type) && type->weight_unit != UNIT_SAMPLES;
    const char *event = has_weights || type->unit == UNIT_EVENTS ? periods_event(type) : NULL;

    if (!diff->sides[SIDE_BASE].runs && !diff->sides[SIDE_TEST].runs) {
        diff->unit = type->unit;
        diff->event = text_copy(event);
        if (diff->is_paired && event && !type->is_unit_chosen) {
            diff->unit = type->weight_unit;
            weigh_if_periods_differ(diff, run);
        }
        return true;
    }

    if (event && diff->event && strcmp(event, diff->event) == 0) {
        if (has_weights && !type->is_unit_chosen)
            weigh_if_periods_differ(diff, run);
        return true;
    }

    bool has_other_event = event && diff->event;
    bool wants_counts = type->is_unit_chosen && type->unit == UNIT_SAMPLES;
    if (has_other_event ? wants_counts : type->unit == diff->unit) {
        text_replace(&diff->event, NULL);
        return true;
    }

    error_set(error, ERROR_MISMATCH, "its figures are in %s, and cannot be compared with %s",
              has_other_event ? event : unit_name(type->unit),
              has_other_event ? diff->event : unit_name(diff->unit));
    return error_advise(
        error, "record both sides the same way, or choose a unit that both offer with --unit");
}

/*
 * How often the chosen phases ran. If some ran more often than others, it is the number that gives
 * the right total: the sum of each one's mean run.
 */
static double count_repetitions(struct diff *diff, const struct profile *profile,
                                const text_list *chosen, const char *path)
{
    phase_summary_list phases = phases_summarise(profile->catalog, profile->type->clock);
    uint64_t fewest = UINT64_MAX;
    uint64_t most = 0;
    bool is_first = !diff->phases.entries.count;
    size_t names = 0;
    size_t known = 0;
    double all_runs = 0;
    double mean_runs = 0;

    vector_each(phase, &phases) {
        if (chosen->count && !name_matches_any(chosen, phase->name))
            continue;

        uint64_t *is_known = string_map_at(&diff->phases, phase->name);
        *is_known |= is_first;
        known += *is_known;
        names++;
        fewest = MIN(fewest, phase->count);
        most = MAX(most, phase->count);
        all_runs += (double)phase->total;
        mean_runs += (double)phase->total / (double)phase->count;
    }
    vector_free(&phases);

    diff->phase_count = is_first ? names : diff->phase_count;
    if (names != known || known != diff->phase_count)
        diff_warn(diff,
                  MESSAGE("phases-differ", "{file} has other phases than the runs before it", path),
                  "compare those that all have, with --phase");
    if (fewest >= most || mean_runs <= 0)
        return (double)most;

    diff_warn(diff,
              MESSAGE("phases-unequal",
                      "{file}: its phases ran unequally often, so rows favour the most frequent",
                      path),
              "compare one at a time, with --phase");
    return all_runs / mean_runs;
}

bool diff_run_is_complete(const struct catalog *catalog)
{
    return diagnostics_is_complete(diagnostics_of(catalog)) &&
           exit_status_of(metadata_of(catalog)) != COMMAND_CRASHED;
}

/* System calls and handlers are timed whole, with or without stacks. */
static bool lacks_callees(const struct track_type *type)
{
    return (type->capabilities & (HAS_STACKS | HAS_INLINING)) != HAS_STACKS &&
           type->kind != TRACK_SYSCALLS && type->kind != TRACK_INTERRUPTS;
}

/* An imported profile may be of some other time than usual, such as "nanoseconds of delay". */
static const char *time_name_of(const struct track_type *type)
{
    return type->unit == UNIT_NANOSECONDS && type->event ? type->event : "ordinary time";
}

/* Whether a run measures what the earlier ones did, given that their units agree. */
static bool check_likeness(const struct diff *diff, const struct profile *profile,
                           struct error *error)
{
    const struct track_type *type = profile->type;

    /* Adaptive runs with and without samples can still be compared by their calls. */
    bool is_adaptive = profile->is_adaptive || diff->sides[SIDE_BASE].adaptive_runs ||
                       diff->sides[SIDE_TEST].adaptive_runs;

    if (strcmp(diff->source, type->source) != 0) {
        error_set(error, ERROR_MISMATCH,
                  "it is from %s, which measures something else than %s does", type->source,
                  diff->source);
        return error_advise(error, "record both sides with one source");
    }
    if (strcmp(diff->time_name, time_name_of(type)) != 0)
        error_set(error, ERROR_MISMATCH, "its figures are %s, and cannot be compared with %s",
                  time_name_of(type), diff->time_name);
    else if ((diff->kind == TRACK_SAMPLES) != track_type_is_sampled(type) && !is_adaptive)
        error_set(error, ERROR_MISMATCH, "only one of the sides is made of samples");
    else
        return true;
    return error_advise(error, "record both sides the same way");
}

bool diff_add(struct diff *diff, enum side_index side, const struct profile *profile,
              const text_list *repeated, const char *path, struct error *error)
{
    double repetitions = repeated ? count_repetitions(diff, profile, repeated, path) : 0;
    const struct catalog *catalog = profile->catalog;
    const struct track_type *type = profile->type;
    struct diff_side *ours = &diff->sides[side];
    struct diff_run run = {profile, .scale = 1};

    if (!agree_on_unit(diff, &run, error) ||
        (diff->source && !check_likeness(diff, profile, error)))
        return false;

    text_replace(&diff->source, text_copy(type->source));
    text_replace(&diff->time_name, text_copy(time_name_of(type)));
    diff->kind = type->kind;
    diff->shown_kinds |= profile->choice->shown_kinds;
    diff->all_kinds |= profile->choice->all_kinds;
    ours->runs++;
    ours->incomplete_runs += !diff_run_is_complete(catalog);
    ours->sampled_runs += track_type_is_sampled(type) != 0;
    ours->counted_runs += (type->capabilities & HAS_CALL_COUNTS) != 0;
    ours->flat_runs += lacks_callees(type);
    ours->estimated_runs += (type->capabilities & HAS_ESTIMATES) != 0;
    ours->adaptive_runs += profile->is_adaptive;
    diff->timed_unit = profile_call_unit(profile);
    ours->samples += (double)profile->samples;
    ours->weight += (double)profile->weight;

    ours->repeated_runs += repetitions > 0;
    ours->repetitions += repetitions;
    diff->repetitions = diff->repetitions > 0 ? diff->repetitions : repetitions;
    run.scale *= repetitions > 0 ? diff->repetitions / repetitions : 1;

    run.squares = sum_squares(profile->tree);
    run.truncated = sum_truncated(&run);
    vector_each(group, &profile->tree->groups) {
        add_paths(diff, side, &run, group->root);
        add_amount(&ours->total, &run, profile->paths[group->root].total, run.squares[group->root]);
        add_observation(&ours->truncated.in_this_run, run.truncated[group->root]);
    }
    free(run.squares);
    free(run.truncated);

    spread_end_run(&ours->total, ours->runs - 1, true);
    spread_end_run(&ours->truncated, ours->runs - 1, true);
    vector_each(row, &diff->rows) {
        for (enum diff_measure measure = 0; measure < MEASURES; measure++)
            spread_end_run(&row->spreads[measure][side], ours->runs - 1,
                           diff->keeps_runs || diff->is_paired);
    }
    return true;
}

void diff_warn_of_exit(struct diff *diff, const struct catalog *catalog, const char *path)
{
    enum exit_kind end = exit_status_of(metadata_of(catalog));

    if (end != COMMAND_END_UNKNOWN && end != COMMAND_SUCCEEDED)
        diff_warn(diff,
                  MESSAGE("command-failed", "{file}: how its command ended: {end}", path,
                          metadata_find(metadata_of(catalog), METADATA_ENDED)->text),
                  NULL);
}

void diff_free(struct diff *diff)
{
    for (enum side_index side = 0; side < SIDES; side++) {
        spread_free(&diff->sides[side].total);
        spread_free(&diff->sides[side].truncated);
        string_map_free(&diff->sides[side].warned);
        vector_each(row, &diff->rows) {
            for (enum diff_measure measure = 0; measure < MEASURES; measure++)
                spread_free(&row->spreads[measure][side]);
        }
    }
    vector_each(row, &diff->rows)
        free(row->name);
    free(diff->source);
    free(diff->time_name);
    free(diff->event);
    vector_free(&diff->rows);
    vector_free(&diff->paths);
    message_list_free(&diff->warnings);
    string_map_free(&diff->phases);
    string_map_free(&diff->rows_by_name);
    map_free(&diff->paths_by_key);
}
