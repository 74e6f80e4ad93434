#include "analysis/tree/diff.h"

#include "analysis/stats/t_distribution.h"
#include "model/exit_status.h"
#include "model/periods.h"
#include "symbols/names.h"

#include <math.h>

#define RISK 0.05
#define RATE_TOLERANCE 1.1

static uint32_t row_of(struct diff *diff, const char *full_name)
{
    char *name = name_without_clone(full_name);
    uint64_t *known = string_map_at(&diff->rows_by_name, name);

    if (*known)
        free(name);
    else
        *known = 1 + vector_push(&diff->rows, (struct diff_row){.name = name});
    return (uint32_t)*known - 1;
}

static uint32_t path_of(struct diff *diff, uint32_t parent, uint32_t row)
{
    return (uint32_t)map_index(&diff->paths_by_key, (uint64_t)parent << 32 | row, &diff->paths,
                               (struct diff_path){row, parent});
}

/* A profile, as it is being added. */
struct diff_run {
    const struct profile *profile;
    double scale;    /* from its unit and its repetitions to the diff's */
    double *squares; /* by node: tree_squared_samples() of it and its callees */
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
static void add_amount(struct spread *spread, const struct diff_run *run, uint64_t amount,
                       double squares)
{
    spread->in_this_run += (double)amount * run->scale;
    spread->sampling_variance += squares * run->scale * run->scale;
}

static void add_paths(struct diff *diff, enum diff_side_index side, const struct diff_run *run,
                      uint32_t root)
{
    const struct profile *profile = run->profile;
    uint32_t current = NO_NODE;

    for (struct walk walk = walk_start(profile, root); walk_next(&walk);) {
        if (walk.is_leaving) {
            diff->rows.items[diff->paths.items[current].row].nesting--;
            current = diff->paths.items[current].parent;
            continue;
        }

        struct spare_name spare;
        const struct path *own = walk_path(&walk);
        uint32_t index = row_of(
            diff, catalog_function_name(profile->catalog, walk_node(&walk)->function, &spare));
        current = path_of(diff, current, index);
        diff->paths.items[current].self[side] += (double)own->self * run->scale;
        diff->paths.items[current].total[side] += (double)own->total * run->scale;

        struct diff_row *row = &diff->rows.items[index];
        add_amount(&row->spreads[MEASURE_SELF][side], run, own->self,
                   tree_squared_samples(profile->tree, walk.node));
        if (!row->nesting++)
            add_amount(&row->spreads[MEASURE_TOTAL][side], run, own->total,
                       run->squares[walk.node]);
        row->spreads[MEASURE_CALLS][side].in_this_run += (double)walk_node(&walk)->calls;
    }
}

static void end_run(struct spread *spread)
{
    spread->sum += spread->in_this_run;
    spread->squares += spread->in_this_run * spread->in_this_run;
    spread->in_this_run = 0;
}

static void scale_spread(struct spread *spread, double scale)
{
    spread->sum *= scale;
    spread->squares *= scale * scale;
    spread->sampling_variance *= scale * scale;
}

static void scale_earlier_runs(struct diff *diff, double scale)
{
    for (enum diff_side_index side = 0; side < SIDES; side++) {
        scale_spread(&diff->sides[side].total, scale);
        vector_each(row, &diff->rows) {
            scale_spread(&row->spreads[MEASURE_SELF][side], scale);
            scale_spread(&row->spreads[MEASURE_TOTAL][side], scale);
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
    double samples = sides[SIDE_BEFORE].samples + sides[SIDE_AFTER].samples;
    double earlier = (sides[SIDE_BEFORE].weight + sides[SIDE_AFTER].weight) / MAX(samples, 1);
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
    const char *event = has_weights ? periods_event(type) : NULL;

    if (!diff->sides[SIDE_BEFORE].runs && !diff->sides[SIDE_AFTER].runs) {
        diff->unit = type->unit;
        diff->event = text_copy(event);
        return true;
    }

    if (event && diff->event && strcmp(event, diff->event) == 0) {
        if (!type->is_unit_chosen)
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

bool diff_add(struct diff *diff, enum diff_side_index side, const struct profile *profile,
              double repetitions, struct error *error)
{
    const struct catalog *catalog = profile->catalog;
    const struct track_type *type = profile->type;
    struct diff_side *ours = &diff->sides[side];
    struct diff_run run = {profile, .scale = 1};

    if (!agree_on_unit(diff, &run, error))
        return false;

    if (diff->source && strcmp(diff->source, type->source) != 0) {
        error_set(error, ERROR_MISMATCH,
                  "it is from %s, which measures something else than %s does", type->source,
                  diff->source);
        return error_advise(error, "record both sides with one source");
    }

    text_replace(&diff->source, text_copy(type->source));
    ours->runs++;
    ours->incomplete_runs += !diagnostics_is_complete(diagnostics_of(catalog)) ||
                             exit_status_of(metadata_of(catalog)) == COMMAND_CRASHED;
    ours->sampled_runs += track_type_is_sampled(type) != 0;
    ours->counted_runs += (type->capabilities & HAS_CALL_COUNTS) != 0;
    ours->samples += (double)profile->samples;
    ours->weight += (double)profile->weight;

    ours->repeated_runs += repetitions > 0;
    ours->repetitions += repetitions;
    diff->repetitions = diff->repetitions > 0 ? diff->repetitions : repetitions;
    run.scale *= repetitions > 0 ? diff->repetitions / repetitions : 1;

    run.squares = sum_squares(profile->tree);
    vector_each(group, &profile->tree->groups) {
        add_paths(diff, side, &run, group->root);
        add_amount(&ours->total, &run, profile->paths[group->root].total, run.squares[group->root]);
    }
    free(run.squares);

    end_run(&ours->total);
    vector_each(row, &diff->rows) {
        for (enum diff_measure measure = 0; measure < MEASURES; measure++)
            end_run(&row->spreads[measure][side]);
    }
    return true;
}

void diff_free(struct diff *diff)
{
    vector_each(row, &diff->rows)
        free(row->name);
    free(diff->source);
    free(diff->event);
    vector_free(&diff->rows);
    vector_free(&diff->paths);
    string_map_free(&diff->rows_by_name);
    map_free(&diff->paths_by_key);
}

enum evidence diff_evidence(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[SIDE_BEFORE];
    const struct diff_side *after = &diff->sides[SIDE_AFTER];

    if (before->runs > 1 && after->runs > 1)
        return EVIDENCE_RUNS;
    return before->sampled_runs == before->runs && after->sampled_runs == after->runs
               ? EVIDENCE_SAMPLES
               : EVIDENCE_NONE;
}

static double sampling_margin(const struct diff *diff, const struct spread spreads[SIDES])
{
    double variance = 0;

    for (enum diff_side_index side = 0; side < SIDES; side++)
        variance += spreads[side].sampling_variance / pow((double)diff->sides[side].runs, 2);
    return NORMAL_CRITICAL * sqrt(variance);
}

/* Welch's, which lets the sides vary by different amounts. */
static double margin_between_runs(const struct diff *diff, const struct spread spreads[SIDES])
{
    double variance = 0;
    double shares = 0;

    for (enum diff_side_index side = 0; side < SIDES; side++) {
        double runs = (double)diff->sides[side].runs;
        double scatter = spreads[side].squares - spreads[side].sum * spreads[side].sum / runs;
        double of_mean = MAX(scatter, 0) / (runs - 1) / runs;

        variance += of_mean;
        shares += of_mean * of_mean / (runs - 1);
    }
    if (shares <= 0)
        return 0;
    return t_distribution_critical((size_t)MAX(variance * variance / shares + 1e-9, 1), RISK) *
           sqrt(variance);
}

struct change diff_change(const struct diff *diff, const struct spread spreads[SIDES])
{
    enum evidence evidence = diff_evidence(diff);
    double before = spreads[SIDE_BEFORE].sum / (double)diff->sides[SIDE_BEFORE].runs;
    double after = spreads[SIDE_AFTER].sum / (double)diff->sides[SIDE_AFTER].runs;
    double margin = NAN;

    /* A few runs can agree by luck more closely than sampling allows. */
    if (evidence != EVIDENCE_NONE)
        margin = sampling_margin(diff, spreads);
    if (evidence == EVIDENCE_RUNS)
        margin = fmax(margin, margin_between_runs(diff, spreads));

    double low = after - before - margin;
    low = low < -before ? -before : low;
    return (struct change){before, after, low, after - before + margin};
}

struct change diff_total_change(const struct diff *diff)
{
    struct spread totals[SIDES] = {diff->sides[SIDE_BEFORE].total, diff->sides[SIDE_AFTER].total};
    return diff_change(diff, totals);
}

double diff_least_growth(const struct diff *diff)
{
    struct change change = diff_total_change(diff);
    double growth = isnan(change.low) ? change.after - change.before : change.low;

    if (change.before > 0)
        return 100 * growth / change.before;
    return growth > 0 ? INFINITY : 0;
}

bool diff_rates_differ(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[SIDE_BEFORE];
    const struct diff_side *after = &diff->sides[SIDE_AFTER];
    double ours = before->weight * after->samples;
    double theirs = after->weight * before->samples;

    return diff->unit == UNIT_SAMPLES &&
           (ours > theirs * RATE_TOLERANCE || theirs > ours * RATE_TOLERANCE);
}
