#include "views/report/call_tree.h"

#include "base/escape.h"
#include "views/render/json_result.h"
#include "views/render/short_names.h"
#include "views/render/trust.h"

/* Rows are printed as they are met, since there can be millions, so the widths are fixed. */
#define ROW_FORMAT "%13s %7s %13s %13s%s  "

struct cut_off {
    double min_percent;
    uint64_t paths; /* that it has left out so far */
    uint64_t self;  /* of those */
};

static bool is_too_small(const struct cut_off *cut, const struct profile *profile, uint32_t node)
{
    return 100 * (double)profile->paths[node].total < cut->min_percent * (double)profile->total;
}

/* Goes on to the next path that is shown. No path is larger than its parent, so none is orphaned.
 */
static bool next_shown(struct walk *walk, struct cut_off *cut)
{
    while (walk_next(walk)) {
        if (walk->is_leaving)
            continue;
        if (!is_too_small(cut, walk->profile, walk->node))
            return true;

        cut->paths++;
        cut->self += walk_path(walk)->self;
    }
    return false;
}

static bool is_counted(const struct walk *walk)
{
    return walk->profile->is_adaptive &&
           walk->profile->catalog->functions.items[walk_node(walk)->function].is_counted;
}

static bool knows_elapsed(const struct walk *walk)
{
    return profile_knows_path_calls(walk->profile, walk->node) && !is_counted(walk);
}

static uint64_t elapsed_of(const struct walk *walk)
{
    return tree_timing_of(walk->profile->tree, walk->node).elapsed;
}

/* A column that only some profiles have. */
static struct figure elapsed_column(const struct profile *profile, const char *text)
{
    struct figure column = {""};

    if (profile_has_elapsed(profile))
        snprintf(column.text, sizeof(column.text), " %13.13s", text);
    return column;
}

static void print_path(const struct walk *walk, struct short_names *names,
                       const struct output *output)
{
    const struct catalog *catalog = walk->profile->catalog;
    const struct tree_node *node = walk_node(walk);
    const struct path *path = walk_path(walk);
    struct figure elapsed = {"-"};
    struct spare_name spare;

    if (profile_has_elapsed(walk->profile) && knows_elapsed(walk))
        elapsed = figure_amount((double)elapsed_of(walk), profile_call_unit(walk->profile));
    int figures = fprintf(output->file, ROW_FORMAT,
                          figure_amount((double)path->total, walk->profile->type->unit).text,
                          figure_share(path->total, walk->profile->total).text,
                          figure_amount((double)path->self, walk->profile->type->unit).text,
                          node->calls ? units_count(node->calls).text : "-",
                          elapsed_column(walk->profile, elapsed.text).text);
    size_t taken = (size_t)MAX(figures, 0) + output_indent(output, walk->depth - 1);

    AUTO_FREE char *aside =
        output->shows_modules ? label_of_place(output, catalog, node->function) : NULL;
    if (is_counted(walk))
        text_append(&aside, ", ", "counted only");
    if (aside)
        text_replace(&aside, text_format("  %s", aside));

    AUTO_FREE char *name = short_names_fit_among(
        names, catalog, catalog_function_name(catalog, node->function, &spare),
        output_room(output, taken + (aside ? escape_width(aside) : 0)));
    fputs(name, output->file);
    if (aside)
        output_put(output, INK_FAINT, aside);
    fputc('\n', output->file);
}

void call_tree_print(const struct profile *profile, double min_percent, const struct output *output)
{
    const struct tree *tree = profile->tree;
    struct cut_off cut = {min_percent};
    struct short_names names = {0};

    trust_print_paths(profile, output);
    output_line(output, INK_STRONG, ROW_FORMAT "function", "total", "share", "self", "calls",
                elapsed_column(profile, "elapsed").text);
    vector_each(group, &tree->groups) {
        if (tree->grouping != GROUP_NOTHING && !is_too_small(&cut, profile, group->root)) {
            AUTO_FREE char *label = profile_group_label(profile, group);
            fputc('\n', output->file);
            output_line(output, INK_STRONG, "%s", label);
        }

        for (struct walk walk = walk_start(profile, group->root); next_shown(&walk, &cut);)
            print_path(&walk, &names, output);
    }
    short_names_free(&names);

    if (cut.paths)
        output_line(output, INK_FAINT, "left out %s path%s under %g%%, with %s (%s) in all",
                    units_count(cut.paths).text, units_plural(cut.paths), min_percent,
                    figure_with_unit((double)cut.self, profile->type->unit).text,
                    figure_share(cut.self, profile->total).text);
}

static void put_path(struct json *json, const struct walk *walk, const struct thread *thread)
{
    const struct profile *profile = walk->profile;
    const struct tree_node *node = walk_node(walk);

    json_open_row(json, NULL);
    json_count(json, "depth", walk->depth);
    json_function(json, profile->catalog, node->function);
    json_count_if(json, "calls", profile_knows_path_calls(profile, walk->node), node->calls);
    json_count(json, "self", walk_path(walk)->self);
    json_count(json, "total", walk_path(walk)->total);
    if (profile_has_elapsed(profile))
        json_count_if(json, "elapsed", knows_elapsed(walk), elapsed_of(walk));
    if (profile->is_adaptive)
        json_flag(json, "counted_only", is_counted(walk));
    if (profile->tree->grouping != GROUP_NOTHING)
        json_count(json, "pid", thread->pid);
    if (profile->tree->grouping == GROUP_THREAD)
        json_count(json, "tid", thread->tid);
    json_close(json);
}

/* A list and not a nest: a stack may be deeper than any JSON parser will go. */
void call_tree_json(const struct profile *profile, double min_percent, const struct output *output)
{
    struct cut_off cut = {min_percent};
    struct json json;

    json_begin(&json, output->file);
    trust_put_profile(&json, profile);
    json_open_array(&json, "paths");
    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); next_shown(&walk, &cut);)
            put_path(&json, &walk, &profile->catalog->threads.items[group->thread]);
    }
    json_close(&json);

    if (min_percent > 0) {
        json_open_row(&json, "left_out");
        json_count(&json, "paths", cut.paths);
        json_count(&json, "total", cut.self);
        json_close(&json);
    }
    json_close(&json);
}
