#include "views/export/flame.h"
#include "views/report/diff.h"

#include <math.h>

struct links {
    uint32_t first_child;
    uint32_t next_sibling;
};

static double mean_of(const struct diff *diff, const double sums[SIDES], enum side_index side)
{
    return sums[side] / (double)diff->sides[side].runs;
}

static double change_of(const struct diff *diff, const struct diff_path *path)
{
    return mean_of(diff, path->self, SIDE_TEST) - mean_of(diff, path->self, SIDE_BASE);
}

/* By path; the last stands for the root. */
static struct links *link_paths(const struct diff *diff)
{
    size_t count = diff->paths.count;
    struct links *links = memory_resize(NULL, count + 1, sizeof(*links));

    for (size_t i = 0; i <= count; i++)
        links[i].first_child = NO_NODE;
    for (size_t i = count; i-- > 0;) {
        struct links *parent = &links[MIN(diff->paths.items[i].parent, count)];
        links[i].next_sibling = parent->first_child;
        parent->first_child = (uint32_t)i;
    }
    return links;
}

static bool add_path(struct flame *flame, const struct diff *diff, const struct diff_path *path,
                     size_t depth, double largest_change)
{
    AUTO_FREE char *tooltip =
        text_format("self %s to %s, total %s to %s",
                    figure_amount(mean_of(diff, path->self, SIDE_BASE), diff->unit).text,
                    figure_with_unit(mean_of(diff, path->self, SIDE_TEST), diff->unit).text,
                    figure_amount(mean_of(diff, path->total, SIDE_BASE), diff->unit).text,
                    figure_with_unit(mean_of(diff, path->total, SIDE_TEST), diff->unit).text);
    struct flame_frame frame = {
        .depth = depth,
        .name = diff->rows.items[path->row].name,
        .value = (uint64_t)mean_of(diff, path->total, SIDE_TEST),
        .has_change = true,
        .change = largest_change > 0 ? change_of(diff, path) / largest_change : 0,
        .tooltip = tooltip,
    };

    return flame_add(flame, &frame);
}

static void add_paths(struct flame *flame, const struct diff *diff)
{
    if (!diff->paths.items)
        return;

    AUTO_FREE struct links *links = link_paths(diff);
    double largest_change = 0;
    size_t depth = 1;

    vector_each(path, &diff->paths)
        largest_change = fmax(largest_change, fabs(change_of(diff, path)));

    for (uint32_t at = links[diff->paths.count].first_child; at != NO_NODE;) {
        if (add_path(flame, diff, &diff->paths.items[at], depth, largest_change) &&
            links[at].first_child != NO_NODE) {
            at = links[at].first_child;
            depth++;
            continue;
        }
        for (; depth > 1 && links[at].next_sibling == NO_NODE; depth--)
            at = diff->paths.items[at].parent;
        at = links[at].next_sibling;
    }
}

void diff_flame(const struct diff_view *view, const struct output *output)
{
    const struct diff *diff = view->diff;
    AUTO_FREE char *title =
        text_format("From %s to %s", view->names[SIDE_BASE], view->names[SIDE_TEST]);
    const struct diff_side *after = &diff->sides[SIDE_TEST];
    struct flame flame = {title, diff->unit,
                          (uint64_t)ceil(after->total.sum / (double)after->runs)};
    double vanished = 0;

    vector_each(path, &diff->paths)
        vanished += path->total[SIDE_TEST] > 0 ? 0 : mean_of(diff, path->self, SIDE_BASE);

    AUTO_FREE char *legend =
        text_format("Widths are after. Red paths' self grew and blue ones' shrank, noise included. "
                    "Paths that are gone had %s.",
                    figure_with_unit(vanished, diff->unit).text);
    flame_note(&flame, legend);
    vector_each(warning, &diff->warnings)
        flame_note(&flame, warning->text);

    add_paths(&flame, diff);
    flame_finish(&flame, output->file);
}
