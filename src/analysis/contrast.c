#include "analysis/contrast.h"

#include "analysis/student.h"
#include "recording/ending.h"
#include "symbols/names.h"

#include <math.h>

#define RISK 0.05
#define RATE_TOLERANCE 1.1

static uint32_t row_of(struct contrast *contrast, const char *full_name)
{
    char *name = name_without_clone(full_name);
    uint64_t key = map_key_of_text(0, name);

    /* Another name may have the same key. */
    for (uint64_t index; (index = map_get(&contrast->rows_by_name, key)); key++) {
        if (strcmp(contrast->rows.items[index - 1].name, name) == 0) {
            free(name);
            return (uint32_t)index - 1;
        }
    }

    size_t index = vector_push(&contrast->rows, (struct contrast_row){.name = name});
    map_put(&contrast->rows_by_name, key, 1 + index);
    return (uint32_t)index;
}

static uint32_t path_of(struct contrast *contrast, uint32_t parent, uint32_t row)
{
    return (uint32_t)map_index(&contrast->paths_by_key, (uint64_t)parent << 32 | row,
                               &contrast->paths, (struct contrast_path){row, parent});
}

static void add_paths(struct contrast *contrast, enum side side, const struct profile *profile,
                      uint32_t root)
{
    uint32_t current = NO_NODE;

    for (struct walk walk = walk_start(profile, root); walk_next(&walk);) {
        if (walk.is_leaving) {
            contrast->rows.items[contrast->paths.items[current].row].nesting--;
            current = contrast->paths.items[current].parent;
            continue;
        }

        struct spare_name spare;
        const struct path *own = walk_path(&walk);
        uint32_t index = row_of(
            contrast, catalog_function_name(profile->catalog, walk_node(&walk)->function, &spare));
        current = path_of(contrast, current, index);
        contrast->paths.items[current].self[side] += (double)own->self;
        contrast->paths.items[current].total[side] += (double)own->total;

        struct contrast_row *row = &contrast->rows.items[index];
        row->spreads[MEASURE_SELF][side].in_this_run += (double)own->self;
        row->spreads[MEASURE_TOTAL][side].in_this_run += row->nesting++ ? 0 : (double)own->total;
        row->spreads[MEASURE_CALLS][side].in_this_run += (double)walk_node(&walk)->calls;
    }
}

/* Counts of samples are taken to be Poisson's, and each sample stands for `grain`. */
static void end_run(struct spread *spread, double grain)
{
    spread->sum += spread->in_this_run;
    spread->squares += spread->in_this_run * spread->in_this_run;
    spread->sampling_variance += spread->in_this_run * grain;
    spread->in_this_run = 0;
}

bool contrast_add(struct contrast *contrast, enum side side, const struct profile *profile,
                  struct error *error)
{
    const struct catalog *catalog = profile->catalog;
    struct contrast_side *ours = &contrast->sides[side];

    if (contrast->sides[SIDE_BEFORE].runs + contrast->sides[SIDE_AFTER].runs &&
        catalog->unit != contrast->unit) {
        error_set(error, "its figures are in %s, and cannot be compared with %s",
                  unit_name(catalog->unit), unit_name(contrast->unit));
        return error_advise(
            error, "record both sides the same way, or choose a unit that both offer with --unit");
    }

    if (contrast->source && strcmp(contrast->source, catalog->source) != 0) {
        error_set(error, "it is from %s, which measures something else than %s does",
                  catalog->source, contrast->source);
        return error_advise(error, "record both sides with one source");
    }

    text_replace(&contrast->source, text_copy(catalog->source));
    contrast->unit = catalog->unit;
    ours->runs++;
    ours->incomplete_runs += !catalog_is_complete(catalog) || ending_of(catalog) == COMMAND_CRASHED;
    ours->sampled_runs += (catalog->offers & OFFERS_SAMPLES) != 0;
    ours->counted_runs += (catalog->offers & OFFERS_CALL_COUNTS) != 0;
    ours->samples += (double)profile->samples;
    ours->weight += (double)profile->weight;
    vector_each(group, &profile->tree->groups)
        add_paths(contrast, side, profile, group->root);

    double grain =
        profile->effective_samples > 0 ? (double)profile->total / profile->effective_samples : 0;
    ours->total.in_this_run = (double)profile->total;
    end_run(&ours->total, grain);
    vector_each(row, &contrast->rows) {
        for (enum measure measure = 0; measure < MEASURES; measure++)
            end_run(&row->spreads[measure][side], measure == MEASURE_CALLS ? 0 : grain);
    }
    return true;
}

void contrast_free(struct contrast *contrast)
{
    vector_each(row, &contrast->rows)
        free(row->name);
    free(contrast->source);
    vector_free(&contrast->rows);
    vector_free(&contrast->paths);
    map_free(&contrast->rows_by_name);
    map_free(&contrast->paths_by_key);
}

enum evidence contrast_evidence(const struct contrast *contrast)
{
    const struct contrast_side *before = &contrast->sides[SIDE_BEFORE];
    const struct contrast_side *after = &contrast->sides[SIDE_AFTER];

    if (before->runs > 1 && after->runs > 1)
        return EVIDENCE_RUNS;
    return before->sampled_runs == before->runs && after->sampled_runs == after->runs
               ? EVIDENCE_SAMPLES
               : EVIDENCE_NONE;
}

static double sampling_margin(const struct contrast *contrast, const struct spread spreads[SIDES])
{
    double variance = 0;

    for (enum side side = 0; side < SIDES; side++)
        variance += spreads[side].sampling_variance / pow((double)contrast->sides[side].runs, 2);
    return NORMAL_CRITICAL * sqrt(variance);
}

/* Welch's, which lets the sides vary by different amounts. */
static double margin_between_runs(const struct contrast *contrast,
                                  const struct spread spreads[SIDES])
{
    double variance = 0;
    double shares = 0;

    for (enum side side = 0; side < SIDES; side++) {
        double runs = (double)contrast->sides[side].runs;
        double scatter = spreads[side].squares - spreads[side].sum * spreads[side].sum / runs;
        double of_mean = MAX(scatter, 0) / (runs - 1) / runs;

        variance += of_mean;
        shares += of_mean * of_mean / (runs - 1);
    }
    if (shares <= 0)
        return 0;
    return student_critical_t((size_t)MAX(variance * variance / shares + 1e-9, 1), RISK) *
           sqrt(variance);
}

struct change contrast_change(const struct contrast *contrast, const struct spread spreads[SIDES])
{
    enum evidence evidence = contrast_evidence(contrast);
    double before = spreads[SIDE_BEFORE].sum / (double)contrast->sides[SIDE_BEFORE].runs;
    double after = spreads[SIDE_AFTER].sum / (double)contrast->sides[SIDE_AFTER].runs;
    double margin = NAN;

    /* A few runs can agree by luck more closely than sampling allows. */
    if (evidence != EVIDENCE_NONE)
        margin = sampling_margin(contrast, spreads);
    if (evidence == EVIDENCE_RUNS)
        margin = fmax(margin, margin_between_runs(contrast, spreads));

    double low = after - before - margin;
    low = low < -before ? -before : low;
    return (struct change){before, after, low, after - before + margin};
}

struct change contrast_total_change(const struct contrast *contrast)
{
    struct spread totals[SIDES] = {contrast->sides[SIDE_BEFORE].total,
                                   contrast->sides[SIDE_AFTER].total};
    return contrast_change(contrast, totals);
}

double contrast_least_growth(const struct contrast *contrast)
{
    struct change change = contrast_total_change(contrast);
    double growth = isnan(change.low) ? change.after - change.before : change.low;

    if (change.before > 0)
        return 100 * growth / change.before;
    return growth > 0 ? INFINITY : 0;
}

bool contrast_rates_differ(const struct contrast *contrast)
{
    const struct contrast_side *before = &contrast->sides[SIDE_BEFORE];
    const struct contrast_side *after = &contrast->sides[SIDE_AFTER];
    double ours = before->weight * after->samples;
    double theirs = after->weight * before->samples;

    return contrast->unit == UNIT_SAMPLES &&
           (ours > theirs * RATE_TOLERANCE || theirs > ours * RATE_TOLERANCE);
}
