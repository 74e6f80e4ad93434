#include "analysis/tree/profile.h"

static void subtract_cost(struct profile *profile, const struct tree_node *node, struct path *path)
{
    uint64_t due = profile->tree->is_raw ? 0 : (node->overhead + COST_SCALE / 2) / COST_SCALE;
    uint64_t taken = MIN(due, node->self);

    path->self = node->self - taken;
    path->clamped += due - taken;
    profile->subtracted += taken;
    profile->clamped += due - taken;
}

static void add_samples(struct profile *profile, size_t index, struct path *path)
{
    const struct tree_node *node = &profile->tree->nodes.items[index];
    uint64_t weight = tree_weights_of(profile->tree, index).sum;

    path->self += profile->type->unit == UNIT_SAMPLES ? node->samples : weight;
    profile->samples += node->samples;
    profile->weight += weight;
}

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct path *paths = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return paths[a].total != paths[b].total ? COMPARE(paths[a].total, paths[b].total)
                                            : COMPARE(b, a);
}

/* Each goes to the front of its parent's list, smallest first. */
static void link_children(struct profile *profile)
{
    size_t count = profile->tree->nodes.count;
    AUTO_FREE uint32_t *order = memory_zeroed(count + 1, sizeof(*order));

    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        profile->paths[i].first_child = NO_NODE;
    }
    qsort_r(order, count, sizeof(*order), compare_totals, profile->paths);

    for (size_t i = 0; i < count; i++) {
        uint32_t parent = profile->tree->nodes.items[order[i]].parent;
        if (parent != NO_NODE) {
            profile->paths[order[i]].next_sibling = profile->paths[parent].first_child;
            profile->paths[parent].first_child = order[i];
        }
    }
}

static double mean_probe_cost(const struct tree *tree)
{
    double sum = 0;
    size_t count = 0;

    vector_each(track, &tree->catalog->tracks) {
        sum += track->type == tree->type ? track->probe_cost : 0;
        count += track->type == tree->type && track->probe_cost;
    }
    return count ? sum / (double)count / COST_SCALE : 0;
}

static void sum_paths(struct profile *profile, const struct tree *tree)
{
    *profile = (struct profile){
        .tree = tree,
        .catalog = tree->catalog,
        .type = tree->type,
        .paths = memory_zeroed(tree->nodes.count + 1, sizeof(*profile->paths)),
        .probe_cost = mean_probe_cost(tree),
    };

    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        struct path *path = &profile->paths[i];
        if (node->parent == NO_NODE)
            continue;

        subtract_cost(profile, node, path);
        add_samples(profile, i, path);
        path->total += path->self;
        profile->total += path->self;
        profile->paths[node->parent].total += path->total;
        profile->paths[node->parent].clamped += path->clamped;
    }
}

/* What one group's path has left after its own probes, before rounding. */
static double time_left(const struct tree_node *node)
{
    return MAX((double)node->self - (double)node->overhead / COST_SCALE, 0);
}

/* What is yet to be shared out of a merged path. */
struct remainder {
    uint64_t self;
    double claims;
    size_t claimants;
};

/* The last one gets what rounding has left. */
static uint64_t take_share(struct remainder *remainder, double claim)
{
    if (claim <= 0)
        return 0;

    double exact = (double)remainder->self * claim / remainder->claims + 0.5;
    bool takes_all = !--remainder->claimants || !(exact >= 0 && exact < (double)remainder->self);
    uint64_t share = takes_all ? remainder->self : (uint64_t)exact;

    remainder->self -= share;
    remainder->claims -= claim;
    return share;
}

/*
 * Clamping each group's path by itself would leave more time than clamping their sum does. So the
 * sum is clamped, as it is with no groups, and they share the result by what each has left.
 */
static void clamp_groups_together(struct profile *profile)
{
    const struct tree *tree = profile->tree;
    AUTO_FREE id_list places = {0};
    struct profile *merged = profile->merged = memory_new(struct profile);

    sum_paths(merged, tree_merge_groups(tree, &places));
    link_children(merged);
    profile->total = merged->total;
    profile->subtracted = merged->subtracted;
    profile->clamped = merged->clamped;

    AUTO_FREE struct remainder *remainders =
        memory_zeroed(merged->tree->nodes.count, sizeof(*remainders));
    for (size_t i = 0; i < places.count; i++) {
        struct remainder *remainder = &remainders[places.items[i]];
        double claim = time_left(&tree->nodes.items[i]);

        remainder->self = merged->paths[places.items[i]].self;
        remainder->claims += claim;
        remainder->claimants += claim > 0;
        profile->paths[i].total = 0;
    }

    for (size_t i = places.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        struct path *path = &profile->paths[i];
        if (node->parent == NO_NODE)
            continue;

        path->self = take_share(&remainders[places.items[i]], time_left(node));
        path->total += path->self;
        profile->paths[node->parent].total += path->total;
    }
}

void profile_compute(struct profile *profile, const struct tree *tree)
{
    sum_paths(profile, tree);
    if (tree->groups.count > 1 && !tree->is_raw && profile->probe_cost > 0 && !profile->samples)
        clamp_groups_together(profile);
    link_children(profile);
}

void profile_free(struct profile *profile)
{
    if (profile->merged) {
        tree_free((struct tree *)profile->merged->tree);
        free(profile->merged->paths);
    }
    if (profile->is_adaptive)
        tree_free((struct tree *)profile->tree);
    map_free(&profile->unknown_calls);
    free(profile->merged);
    free(profile->paths);
    *profile = (struct profile){0};
}

bool profile_knows_calls(const struct profile *profile, uint32_t function)
{
    const struct function *entry = &profile->catalog->functions.items[function];

    return profile->type->capabilities & HAS_CALL_COUNTS && !entry->lacks_calls &&
           !entry->is_placeholder && !map_get(&profile->unknown_calls, function);
}

bool profile_knows_path_calls(const struct profile *profile, uint32_t node)
{
    return profile_knows_calls(profile, profile->tree->nodes.items[node].function) &&
           !tree_timing_of(profile->tree, node).is_only_sampled;
}

char *profile_group_label(const struct profile *profile, const struct tree_group *group)
{
    enum grouping grouping = profile->tree->grouping;

    if (grouping == GROUP_NOTHING)
        return text_copy("all threads");
    return catalog_thread_label(profile->catalog, group->thread, grouping == GROUP_PROCESS);
}

bool walk_next(struct walk *walk)
{
    const struct path *path = walk_path(walk);

    if (!walk->is_leaving && path->first_child != NO_NODE) {
        walk->node = path->first_child;
        walk->depth++;
    } else if (!walk->is_leaving) {
        walk->is_leaving = true;
    } else if (path->next_sibling != NO_NODE) {
        walk->node = path->next_sibling;
        walk->is_leaving = false;
    } else {
        walk->node = walk_node(walk)->parent;
        walk->depth--;
    }
    return walk->node != walk->root;
}
