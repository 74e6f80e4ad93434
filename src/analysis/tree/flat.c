#include "analysis/tree/flat.h"

#include "base/options.h"
#include "base/string_map.h"
#include "model/recording.h"
#include "symbols/names.h"

#include <assert.h>

/* With fewer calls, the probes' cost is too little to matter. */
#define FEWEST_CHEAP_CALLS 100

/* With fewer samples missing than this, it may be chance. */
#define FEWEST_IDLE_PERIODS 20

/* For where there is no sample to tell it by. */
#define ASSUMED_PERIOD MILLISECOND

/* By this factor, the sum of a function's whole calls may exceed their number times the longest. */
#define SUM_TOLERANCE 1.05

struct flat_sums {
    row_list rows;
    struct map indexes; /* from a function to 1 + its row */
    id_list nesting;    /* by row: its frames on the path that is being visited */
};

static size_t row_of(struct flat_sums *sums, uint32_t function)
{
    uint64_t index = map_get(&sums->indexes, function);

    if (!index) {
        index = 1 + vector_push(&sums->rows, (struct row){.function = function, .min = UINT64_MAX});
        vector_push(&sums->nesting, 0);
        map_put(&sums->indexes, function, index);
    }
    return index - 1;
}

static void add_paths(struct flat_sums *sums, const struct profile *profile, uint32_t root)
{
    for (struct walk walk = walk_start(profile, root); walk_next(&walk);) {
        const struct tree_node *node = walk_node(&walk);
        const struct path *path = walk_path(&walk);
        if (profile->catalog->functions.items[node->function].is_placeholder)
            continue;

        struct tree_timing timing = profile_has_elapsed(profile)
                                        ? tree_timing_of(profile->tree, walk.node)
                                        : (struct tree_timing){path->total, path->clamped};
        size_t index = row_of(sums, node->function);
        assert(sums->rows.items && sums->nesting.items);
        struct row *row = &sums->rows.items[index];
        if (walk.is_leaving) {
            sums->nesting.items[index]--;
            continue;
        }

        if (!sums->nesting.items[index]++) {
            row->total += path->total;
            row->elapsed += timing.elapsed;
        }
        row->self += path->self;
        row->durations += timing.elapsed;
        row->clamped += timing.clamped;
        row->calls += node->calls;
        row->samples += node->samples;
        row->squared_samples += tree_squared_samples(profile->tree, walk.node);
        row->timed += node->timed;
        if (node->timed) {
            /* Each call had all of the probes' cost taken out, and the path had only what it could
             * give. */
            uint64_t refund = timing.clamped / MAX(node->calls, 1);
            row->min = MIN(row->min,
                           MIN(node->min + refund, MAX(node->min, timing.elapsed / node->timed)));
            row->max = MAX(row->max, MIN(node->max + refund, MAX(node->max, timing.elapsed)));
        }
    }
}

static void judge_calls(struct row *row, const struct profile *profile)
{
    /* Other sources that count calls and sample the time know nothing of the calls not counted. */
    bool sees_every_call = profile->is_adaptive || !track_type_is_sampled(profile->type);

    row->knows_calls =
        profile_knows_calls(profile, row->function) && (row->calls || sees_every_call);
    if (!row->knows_calls && profile->type->capabilities & HAS_CALL_COUNTS)
        row->calls = row->timed = 0;
    row->is_counted = profile->type->capabilities & HAS_CALL_COUNTS &&
                      profile->catalog->functions.items[row->function].is_counted;
}

row_list flat_rows(const struct profile *profile, uint32_t root)
{
    struct flat_sums sums = {0};

    if (root != NO_NODE) {
        add_paths(&sums, profile, root);
    } else {
        const struct profile *whole = profile->merged ? profile->merged : profile;
        vector_each(group, &whole->tree->groups)
            add_paths(&sums, whole, group->root);
    }
    vector_each(row, &sums.rows)
        judge_calls(row, profile);
    map_free(&sums.indexes);
    vector_free(&sums.nesting);
    return sums.rows;
}

bool flat_find(const struct profile *profile, const char *pattern, row_list *rows,
               struct error *error)
{
    const struct catalog *catalog = profile->catalog;
    struct suggestion suggestion = {.word = pattern};
    AUTO_FREE row_list all = flat_rows(profile, NO_NODE);

    vector_each(row, &all) {
        struct spare_name spare;
        const char *name = catalog_function_name(catalog, row->function, &spare);
        if (name_matches(pattern, name))
            vector_push(rows, *row);
        else if (name != spare.text)
            suggestion_consider(&suggestion, name);
    }
    flat_sort(rows, ORDER_TOTAL, catalog);
    if (rows->count)
        return true;

    error_set(error, ERROR_NOT_FOUND, "no function in this profile matches '%s'", pattern);
    if (suggestion.best)
        return error_advise(error, "did you mean %s?", suggestion.best);
    return error_advise(
        error, "it may have been inlined; `sonde report` lists the functions in the profile");
}

static int compare_name_totals(const void *left, const void *right)
{
    const struct name_total *a = left;
    const struct name_total *b = right;

    return a->self != b->self ? COMPARE(b->self, a->self) : strcmp(a->name, b->name);
}

name_total_list flat_by_name(const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    const struct tree_node *nodes = profile->tree->nodes.items;
    struct string_map indexes = {0}; /* to 1 + a total */
    name_total_list totals = {0};

    for (size_t i = 0; i < profile->tree->nodes.count; i++) {
        const struct tree_node *node = &nodes[i];
        if (!profile->paths[i].self)
            continue;
        while (catalog->functions.items[node->function].is_inlined &&
               nodes[node->parent].parent != NO_NODE)
            node = &nodes[node->parent];

        struct spare_name spare;
        const char *name = catalog_function_name(catalog, node->function, &spare);
        uint64_t *index = string_map_at(&indexes, name);
        if (!*index)
            *index = 1 + vector_push(&totals, (struct name_total){text_copy(name)});
        vector_reach(&totals, *index - 1)->self += profile->paths[i].self;
    }

    string_map_free(&indexes);
    vector_sort(&totals, compare_name_totals);
    return totals;
}

bool flat_has_probes(const struct track_type *type)
{
    unsigned needs = HAS_CALL_COUNTS | HAS_STACKS;

    return (type->capabilities & needs) == needs && !track_type_is_sampled(type);
}

/* Whether anything but waiting is known to make elapsed times longer than sampled ones. */
static bool has_other_excess(const struct diagnostics *diagnostics)
{
    return diagnostics_has_warning(diagnostics, "calls-abandoned") ||
           diagnostics_has_warning(diagnostics, "inlined-unsampled") ||
           diagnostics_has_warning(diagnostics, "threads-unsampled");
}

bool row_is_mostly_idle(const struct row *row, const struct profile *profile)
{
    double period =
        profile->samples ? (double)profile->weight / (double)profile->samples : ASSUMED_PERIOD;
    double running = (double)row->total * (profile->type->unit == UNIT_SAMPLES ? period : 1);

    /* Elapsed times keep whatever the probes cost beyond what was measured. */
    double margin = 2 * (1 + profile_probe_ratio(profile));

    return profile_has_elapsed(profile) && !row->has_results &&
           (double)row->elapsed > margin * running + FEWEST_IDLE_PERIODS * period &&
           !has_other_excess(diagnostics_of(profile->catalog));
}

/* A call that began earlier is not counted, and shows only by making the sum too large. */
bool row_has_partial_calls(const struct row *row)
{
    double most = (double)row->timed * ((double)row->max + 1) + (double)row->clamped;

    return row->timed && !row->has_results && !row->is_counted &&
           (row->calls > row->timed || (double)row->durations > most * SUM_TOLERANCE);
}

bool row_knows_mean(const struct row *row)
{
    bool is_constant = row->calls == row->timed && row->min == row->max;
    bool fits = (double)row->durations <= (double)row->calls * (double)row->max * SUM_TOLERANCE;

    return row->timed && (fits || is_constant || !row_has_partial_calls(row));
}

/* Sums are clamped by path and extremes by call, and sums include calls that were seen in part. */
double row_mean(const struct row *row)
{
    double mean = (double)row->durations / (double)MAX(row->calls, 1);
    return row->timed ? MIN(MAX(mean, (double)row->min), (double)row->max) : 0;
}

bool row_is_cheaper_than_probe(const struct row *row, const struct profile *profile)
{
    /* A raw figure still holds one probe for each call. */
    double limit = (profile->tree->is_raw ? 3 : 2) * profile->probe_cost;

    return flat_has_probes(profile->type) && !row->has_results && !row->is_counted &&
           row->calls >= FEWEST_CHEAP_CALLS && (double)row->durations < limit * (double)row->calls;
}

struct sorting {
    enum row_order order;
    const struct catalog *catalog;
    bool ties_often; /* as many of an adaptive profile's rows have calls and no samples */
};

static double sort_key(const struct row *row, enum row_order order)
{
    switch (order) {
    case ORDER_SELF:
        return (double)row->self;
    case ORDER_TOTAL:
        return (double)row->total;
    case ORDER_CALLS:
        return (double)row->calls;
    case ORDER_MEAN:
        return row_mean(row);
    case ORDER_MIN:
        return row->timed ? (double)row->min : 0;
    case ORDER_MAX:
        return (double)row->max;
    case ORDER_ELAPSED:
        return (double)row->elapsed;
    default:
        return 0;
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(sort_key(b, sorting->order), sort_key(a, sorting->order));
    if (!order && sorting->ties_often)
        order = COMPARE(MAX(b->total, b->elapsed), MAX(a->total, a->elapsed));
    if (!order && sorting->ties_often)
        order = COMPARE(b->calls, a->calls);
    if (order)
        return order;

    struct spare_name spares[2];
    order = strcmp(catalog_function_name(sorting->catalog, a->function, &spares[0]),
                   catalog_function_name(sorting->catalog, b->function, &spares[1]));
    return order ? order : COMPARE(a->function, b->function);
}

void flat_sort(row_list *rows, enum row_order order, const struct catalog *catalog)
{
    bool ties_often = order != ORDER_NAME && catalog_find_type(catalog, TRACK_COUNTS);

    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows,
                &(struct sorting){order, catalog, ties_often});
}
