#include "analysis/profile.h"

static void subtract_cost(struct profile *profile, const struct tree_node *node, struct path *path)
{
    uint64_t due = profile->tree->is_raw ? 0 : (node->overhead + COST_SCALE / 2) / COST_SCALE;
    uint64_t taken = MIN(due, node->self);

    path->self = node->self - taken;
    profile->subtracted += taken;
    path->clamped += due - taken;
    profile->clamped += due - taken;
    profile->total += path->self;
    profile->samples += node->samples;
    profile->weight += node->samples ? node->weight : 0;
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
    uint32_t *order = memory_zeroed(count + 1, sizeof(*order));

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
    free(order);
}

static double mean_probe_cost(const struct catalog *catalog)
{
    double sum = 0;
    size_t count = 0;

    vector_each(thread, &catalog->threads) {
        sum += thread->probe_cost;
        count += thread->probe_cost != 0;
    }
    return count ? sum / (double)count / COST_SCALE : 0;
}

void profile_compute(struct profile *profile, const struct tree *tree)
{
    *profile = (struct profile){
        .tree = tree,
        .catalog = tree->catalog,
        .paths = memory_zeroed(tree->nodes.count + 1, sizeof(*profile->paths)),
        .probe_cost = mean_probe_cost(tree->catalog),
    };

    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        struct path *path = &profile->paths[i];
        if (node->parent == NO_NODE)
            continue;

        subtract_cost(profile, node, path);
        path->total += path->self;
        profile->paths[node->parent].total += path->total;
        profile->paths[node->parent].clamped += path->clamped;
    }
    link_children(profile);

    double total = (double)profile->total;
    if (tree->squared_weights > 0)
        profile->effective_samples = total * total / tree->squared_weights;
}

void profile_free(struct profile *profile)
{
    free(profile->paths);
    profile->paths = NULL;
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
