#include "analysis/tree/report.h"

#include "analysis/tree/modules.h"
#include "os/files.h"

const struct latency *report_latency(const struct report_part *part, const struct row *row)
{
    return latencies_find(&part->supplements->latencies, part->grouping, part->thread,
                          row->function);
}

double report_percentile(const struct report_part *part, const struct row *row, unsigned percent)
{
    const struct latency *latency = report_latency(part, row);
    if (latency)
        return latency_timed(latency) ? latency_percentile(latency, percent) : NAN;

    /* Those of some calls would pass for those of all. */
    latency = latencies_find(&part->supplements->durations.lengths, part->grouping, part->thread,
                             row->function);
    if (!latency || latency_timed(latency) != row->timed)
        return NAN;

    /* As for the extremes: each call had all of the probes' cost taken out, and its path had not.
     */
    double refund = (double)row->clamped / (double)MAX(row->calls, 1);
    double duration = latency_percentile(latency, percent) + refund;
    return fmin(fmax(duration, (double)row->min), (double)row->max);
}

/* The tree's mean is over all calls, and a latency's over those that have a duration. */
static void amend_row(struct row *row, const struct latency *latency)
{
    row->has_results = latency;
    if (!latency || !latency_timed(latency))
        return;

    row->durations = latency_round(latency_mean(latency) * (double)row->calls);
    row->min = latency_round(latency_correct(latency, (double)latency->min));
    row->max = latency_round(latency_correct(latency, (double)latency->max));
}

/* Works out what follows from a part's rows and its total. */
static void sum_up(struct report_part *part, const struct report *report)
{
    double squares = 0;

    vector_each(row, &part->rows) {
        squares += row->squared_samples;
        part->calls += row->calls;
        part->has_durations = part->has_durations || row->timed;
    }

    /* Kish's: how many samples of equal weight would say as much. */
    if (squares > 0)
        part->effective_samples = (double)part->total * (double)part->total / squares;

    part->shown = report->limit ? MIN(report->limit, part->rows.count) : part->rows.count;
}

/* Of the whole profile, if the group is null. */
static struct report_part make_part(const struct report *report, const struct profile *profile,
                                    const struct supplements *supplements,
                                    const struct tree_group *group)
{
    uint32_t root = group ? group->root : NO_NODE;
    struct report_part part = {
        .thread = group ? group->thread : 0,
        .grouping = group ? profile->tree->grouping : GROUP_NOTHING,
        .profile = profile,
        .supplements = supplements,
        .rows = flat_rows(profile, root),
        .total = root == NO_NODE ? profile->total : profile->paths[root].total,
    };

    vector_each(row, &part.rows)
        amend_row(row, report_latency(&part, row));
    sum_up(&part, report);
    flat_sort(&part.rows, report->order, profile->catalog);
    return part;
}

static int compare_parts(const void *left, const void *right)
{
    const struct report_part *a = left;
    const struct report_part *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->thread, b->thread);
}

void report_fill(struct report *report, const struct profile *profile,
                 const struct supplements *supplements)
{
    enum grouping grouping = profile->tree->grouping;

    report->whole = make_part(report, profile, supplements, NULL);
    if (grouping == GROUP_NOTHING || !report->is_grouped)
        return;

    vector_each(group, &profile->tree->groups) {
        if (profile->paths[group->root].first_child == NO_NODE)
            continue;

        struct report_part part = make_part(report, profile, supplements, group);
        part.title = profile_group_label(profile, group);
        vector_push(&report->groups, part);
    }
    vector_sort(&report->groups, compare_parts);
}

void report_add_phase(struct report *report, const char *name, const struct profile *profile,
                      const struct supplements *supplements)
{
    struct report_part part = make_part(report, profile, supplements, NULL);

    part.title = text_format("phase %s", name);
    part.phase = name;
    vector_push(&report->groups, part);
}

/* Its file's name, unless another module has that too. */
static char *module_title(const struct module_sums *sums, const struct module_sum *module)
{
    if (!module->path)
        return text_copy("[no module]");

    vector_each(other, &sums->modules) {
        if (other != module && other->path &&
            strcmp(path_base(other->path), path_base(module->path)) == 0)
            return text_copy(module->path);
    }
    return text_copy(path_base(module->path));
}

static int compare_modules(const void *left, const void *right)
{
    const struct report_part *a = left;
    const struct report_part *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->title, b->title);
}

void report_add_modules(struct report *report)
{
    const struct report_part *whole = &report->whole;
    struct module_sums sums = module_sums_of(whole->profile);

    vector_each(module, &sums.modules) {
        struct report_part part = {
            .title = module_title(&sums, module),
            .is_module = true,
            .module_path = module->path,
            .inclusive = module->total,
            .profile = whole->profile,
            .supplements = whole->supplements,
            .total = module->self,
        };
        vector_push(&report->groups, part);
    }

    vector_each(row, &whole->rows) {
        uint32_t index = *vector_reach(&sums.indexes, row->function) - 1;
        struct report_part *part = vector_reach(&report->groups, index);
        vector_push(&part->rows, *row);
    }

    vector_each(part, &report->groups)
        sum_up(part, report);
    vector_sort(&report->groups, compare_modules);
    module_sums_free(&sums);
}

void report_free(struct report *report)
{
    vector_each(part, &report->groups) {
        free(part->title);
        vector_free(&part->rows);
    }
    vector_free(&report->groups);
    vector_free(&report->whole.rows);
}

row_list report_timed_rows(const struct report_part *part, uint64_t fewest)
{
    row_list rows = {0};

    vector_each(row, &part->rows) {
        const struct latency *latency = report_latency(part, row);
        if (latency && latency_timed(latency) >= fewest)
            vector_push(&rows, *row);
    }
    if (profile_has_elapsed(part->profile))
        flat_sort(&rows, ORDER_ELAPSED, part->profile->catalog);
    return rows;
}

row_list report_cheap_rows(const struct report_part *part)
{
    row_list rows = {0};

    vector_each(row, &part->rows) {
        if (row_is_cheaper_than_probe(row, part->profile))
            vector_push(&rows, *row);
    }
    flat_sort(&rows, ORDER_CALLS, part->profile->catalog);
    return rows;
}
