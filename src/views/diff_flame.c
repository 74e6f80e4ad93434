#include "views/diff.h"
#include "views/export/flame.h"

#include <math.h>

struct links {
    uint32_t first_child;
    uint32_t next_sibling;
};

static double mean_of(const struct contrast *contrast, const double sums[SIDES], enum side side)
{
    return sums[side] / (double)contrast->sides[side].runs;
}

static double change_of(const struct contrast *contrast, const struct contrast_path *path)
{
    return mean_of(contrast, path->self, SIDE_AFTER) - mean_of(contrast, path->self, SIDE_BEFORE);
}

/* By path; the last stands for the root. */
static struct links *link_paths(const struct contrast *contrast)
{
    size_t count = contrast->paths.count;
    struct links *links = memory_resize(NULL, count + 1, sizeof(*links));

    for (size_t i = 0; i <= count; i++)
        links[i].first_child = NO_NODE;
    for (size_t i = count; i-- > 0;) {
        struct links *parent = &links[MIN(contrast->paths.items[i].parent, count)];
        links[i].next_sibling = parent->first_child;
        parent->first_child = (uint32_t)i;
    }
    return links;
}

static bool add_path(struct flame *flame, const struct contrast *contrast,
                     const struct contrast_path *path, size_t depth, double largest_change)
{
    char *tooltip = text_format(
        "self %s to %s, total %s to %s",
        figure_amount(mean_of(contrast, path->self, SIDE_BEFORE), contrast->unit).text,
        figure_with_unit(mean_of(contrast, path->self, SIDE_AFTER), contrast->unit).text,
        figure_amount(mean_of(contrast, path->total, SIDE_BEFORE), contrast->unit).text,
        figure_with_unit(mean_of(contrast, path->total, SIDE_AFTER), contrast->unit).text);
    struct flame_frame frame = {
        .depth = depth,
        .name = contrast->rows.items[path->row].name,
        .value = (uint64_t)mean_of(contrast, path->total, SIDE_AFTER),
        .has_change = true,
        .change = largest_change > 0 ? change_of(contrast, path) / largest_change : 0,
        .tooltip = tooltip,
    };

    bool is_drawn = flame_add(flame, &frame);
    free(tooltip);
    return is_drawn;
}

static void add_paths(struct flame *flame, const struct contrast *contrast)
{
    if (!contrast->paths.items)
        return;

    struct links *links = link_paths(contrast);
    double largest_change = 0;
    size_t depth = 1;

    vector_each(path, &contrast->paths)
        largest_change = fmax(largest_change, fabs(change_of(contrast, path)));

    for (uint32_t at = links[contrast->paths.count].first_child; at != NO_NODE;) {
        if (add_path(flame, contrast, &contrast->paths.items[at], depth, largest_change) &&
            links[at].first_child != NO_NODE) {
            at = links[at].first_child;
            depth++;
            continue;
        }
        for (; depth > 1 && links[at].next_sibling == NO_NODE; depth--)
            at = contrast->paths.items[at].parent;
        at = links[at].next_sibling;
    }
    free(links);
}

void diff_flame(const struct diff *diff, const struct output *output)
{
    const struct contrast *contrast = diff->contrast;
    char *title = text_format("From %s to %s", diff->names[SIDE_BEFORE], diff->names[SIDE_AFTER]);
    struct flame flame = {title, contrast->unit,
                          (uint64_t)ceil(contrast_total_change(contrast).after)};
    double vanished = 0;

    vector_each(path, &contrast->paths)
        vanished += path->total[SIDE_AFTER] > 0 ? 0 : mean_of(contrast, path->self, SIDE_BEFORE);

    char *legend =
        text_format("Widths are after. Red paths' self grew and blue ones' shrank, noise included. "
                    "Paths that are gone had %s.",
                    figure_with_unit(vanished, contrast->unit).text);
    flame_note(&flame, legend);
    vector_each(warning, diff->warnings)
        flame_note(&flame, *warning);

    add_paths(&flame, contrast);
    flame_finish(&flame, output->file);
    free(legend);
    free(title);
}
