#include "views/report/report.h"

static void amend_rows(struct report_part *part)
{
    vector_each(section, part->sections) {
        for (size_t i = 0; (*section)->amend_row && i < part->rows.count; i++)
            (*section)->amend_row(*section, part, &part->rows.items[i]);
    }
}

/* Of the whole profile, if the group is null. */
static struct report_part make_part(const struct report *report, const struct profile *profile,
                                    const report_section_list *sections,
                                    const struct tree_group *group)
{
    uint32_t root = group ? group->root : NO_NODE;
    struct report_part part = {
        .thread = group ? group->thread : 0,
        .grouping = group ? profile->tree->grouping : GROUP_NOTHING,
        .profile = profile,
        .sections = sections,
        .rows = flat_rows(profile, root),
        .total = root == NO_NODE ? profile->total : profile->paths[root].total,
    };

    /* Kish's: how many samples of equal weight would say as much. */
    double squares = 0;
    vector_each(row, &part.rows)
        squares += row->squared_samples;
    if (squares > 0)
        part.effective_samples = (double)part.total * (double)part.total / squares;

    amend_rows(&part);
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
                 const report_section_list *sections)
{
    enum grouping grouping = profile->tree->grouping;

    report->whole = make_part(report, profile, sections, NULL);
    if (grouping == GROUP_NOTHING || !report->is_grouped)
        return;

    vector_each(group, &profile->tree->groups) {
        if (profile->paths[group->root].first_child == NO_NODE)
            continue;

        struct report_part part = make_part(report, profile, sections, group);
        part.title = label_of_thread(profile->catalog, group->thread, grouping == GROUP_PROCESS);
        vector_push(&report->groups, part);
    }
    vector_sort(&report->groups, compare_parts);
}

void report_add_phase(struct report *report, const char *name, const struct profile *profile,
                      const report_section_list *sections)
{
    struct report_part part = make_part(report, profile, sections, NULL);

    part.title = text_format("phase %s", name);
    part.phase = name;
    vector_push(&report->groups, part);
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

size_t report_shown(const struct report *report, const struct report_part *part)
{
    return report->limit ? MIN(report->limit, part->rows.count) : part->rows.count;
}

bool report_knows_calls(const struct track_type *type, const struct row *row)
{
    return (type->capabilities & HAS_CALL_COUNTS) && (row->calls || !track_type_is_sampled(type));
}

bool report_interval(const struct report_part *part, const struct row *row,
                     struct interval *interval)
{
    if (part->effective_samples <= 0 || !part->total)
        return false;

    *interval = wilson_interval((double)row->self / (double)part->total, part->effective_samples);
    return true;
}
