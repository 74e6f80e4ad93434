/* The call paths of the flame graph, and who calls whom. */
#include "analysis/tree/call_edges.h"
#include "views/html/page_writer.h"
#include "views/render/output.h"

#define MOST_PATHS 60000
#define DEEPEST_PATH 1000
#define MOST_THREADS_APART 1000
#define MOST_CALL_EDGES 20000

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The least total for which there is room. A caller is never smaller than its callee. */
static uint64_t smallest_path(const struct profile *profile)
{
    AUTO_FREE VECTOR(uint64_t) totals = {0};

    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);) {
            if (!walk.is_leaving)
                vector_push(&totals, walk_path(&walk)->total);
            walk.is_leaving |= walk.depth == DEEPEST_PATH;
        }
    }
    vector_sort(&totals, compare_descending);

    return totals.count > MOST_PATHS ? totals.items[MOST_PATHS] + 1 : 1;
}

/* Depth, function, total and self of each. Returns the sum of the last. */
static uint64_t put_paths(struct page_writer *writer, uint32_t root, uint64_t smallest)
{
    uint64_t shown = 0;

    for (struct walk walk = walk_start(writer->profile, root); walk_next(&walk);) {
        const struct path *path = walk_path(&walk);
        walk.is_leaving |= path->total < smallest || walk.depth > DEEPEST_PATH;
        if (walk.is_leaving)
            continue;

        json_count(&writer->json, NULL, walk.depth);
        page_put_function(writer, walk_node(&walk)->function);
        json_count(&writer->json, NULL, path->total);
        json_count(&writer->json, NULL, path->self);
        shown += path->self;
    }
    return shown;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct path *paths = context;
    uint32_t a = ((const struct tree_group *)left)->root;
    uint32_t b = ((const struct tree_group *)right)->root;

    return paths[a].total != paths[b].total ? COMPARE(paths[b].total, paths[a].total)
                                            : COMPARE(a, b);
}

/* Takes the name, and the paths of one group or of several. Returns what put_paths() does. */
static uint64_t put_thread(struct page_writer *writer, char *name, const struct tree_group *groups,
                           size_t count, uint64_t smallest)
{
    uint64_t total = 0;
    uint64_t shown = 0;

    json_open_row(&writer->json, NULL);
    json_text(&writer->json, "name", name);
    json_open_tuple(&writer->json, "paths");
    for (size_t i = 0; i < count; i++) {
        total += writer->profile->paths[groups[i].root].total;
        shown += put_paths(writer, groups[i].root, smallest);
    }
    json_close(&writer->json);
    json_count(&writer->json, "total", total);
    json_close(&writer->json);
    free(name);
    return shown;
}

void page_put_threads(struct page_writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE struct tree_group *groups =
        memory_zeroed(profile->tree->groups.count + 1, sizeof(*groups));
    uint64_t smallest = smallest_path(profile);
    uint64_t shown = 0;
    size_t count = 0;

    vector_each(group, &profile->tree->groups) {
        if (profile->paths[group->root].total)
            groups[count++] = *group;
    }
    qsort_r(groups, count, sizeof(*groups), compare_groups, profile->paths);

    json_open_array(&writer->json, "threads");
    for (size_t i = 0; i < MIN(count, MOST_THREADS_APART); i++)
        shown +=
            put_thread(writer, profile_group_label(profile, &groups[i]), &groups[i], 1, smallest);
    if (count > MOST_THREADS_APART) {
        count -= MOST_THREADS_APART;
        shown += put_thread(writer, text_format("%s more threads", units_count(count).text),
                            groups + MOST_THREADS_APART, count, smallest);
    }
    json_close(&writer->json);

    if (shown < profile->total)
        page_leave_out(
            writer,
            text_format("The flame graph shows call paths below %s, or deeper than %s, as "
                        "[small paths]. They hold %s of the total.",
                        figure_with_unit((double)smallest, writer->profile->type->unit).text,
                        units_count(DEEPEST_PATH).text,
                        figure_share(profile->total - shown, profile->total).text));
}

/* A recursive edge has no share of any total, and may still hold most of the self time. */
static int compare_edges(const void *left, const void *right)
{
    const struct call_edge *a = left;
    const struct call_edge *b = right;
    int order = COMPARE(MAX(call_edge_weight(b), b->self), MAX(call_edge_weight(a), a->self));

    order = order ? order : COMPARE(a->caller, b->caller);
    return order ? order : COMPARE(a->callee, b->callee);
}

/* Caller or null, callee, calls, the shares of the callee's and the caller's total, and self. */
void page_put_call_edges(struct page_writer *writer)
{
    AUTO_FREE call_edge_list edges = call_edges_of(writer->profile);

    vector_sort(&edges, compare_edges);
    json_open_tuple(&writer->json, "links");
    for (size_t i = 0; i < MIN(edges.count, MOST_CALL_EDGES); i++) {
        const struct call_edge *edge = &edges.items[i];

        if (edge->caller == NO_CALLER)
            json_null(&writer->json, NULL);
        else
            page_put_function(writer, edge->caller);
        page_put_function(writer, edge->callee);
        json_count(&writer->json, NULL, edge->calls);
        json_count(&writer->json, NULL, edge->of_callee);
        json_count(&writer->json, NULL, edge->of_caller);
        json_count(&writer->json, NULL, edge->self);
    }
    json_close(&writer->json);

    json_flag(&writer->json, "has_all_links", edges.count <= MOST_CALL_EDGES);
    if (edges.count > MOST_CALL_EDGES)
        page_leave_out(writer, text_format("Callers and callees are the heaviest %s pairs of %s.",
                                           units_count(MOST_CALL_EDGES).text,
                                           units_count(edges.count).text));
}
