#include "analysis/tree/adaptive.h"

#include "base/units.h"

/* With fewer, a share's interval is wider than 40 points. */
#define FEWEST_SAMPLES 20

/* What the other paths say of a timed one. */
struct path_match {
    uint32_t count;   /* of the sampled paths that equal it */
    uint32_t node;    /* the last of those, in the united tree */
    bool is_indirect; /* an untimed frame was seen between it and its timed caller */
};

struct uniting {
    const struct adaptive_choice *choice;
    const struct catalog *catalog;
    struct tree *timed;                /* with no counted frames, but for those under [any path] */
    VECTOR(struct path_match) matches; /* by node of that */
    uint32_t any_path; /* these two functions stand in where the recording does not say */
    uint32_t no_timed_caller;
    struct map timed_functions;
    struct map unknown_calls;
};

static const struct function *function_of(const struct uniting *uniting, uint32_t id)
{
    return &uniting->catalog->functions.items[id];
}

/* Not before the events are read: in a damaged file, they may use ids that the catalog lacks. */
static uint32_t reach_stand_in(struct catalog *catalog, const char *name, bool is_placeholder)
{
    for (size_t id = catalog->functions.count; id-- > 0;) {
        const struct function *function = &catalog->functions.items[id];
        if (function->module == NO_MODULE && function->is_placeholder == is_placeholder &&
            function->name && strcmp(function->name, name) == 0)
            return (uint32_t)id;
    }
    return catalog_add_function(catalog, &(struct function){.name = (char *)name,
                                                            .module = NO_MODULE,
                                                            .is_placeholder = is_placeholder});
}

static bool is_root(const struct tree *tree, uint32_t node)
{
    return tree->nodes.items[node].parent == NO_NODE;
}

/* The tracks of one thread are of several types, so they are one group. */
static struct tree *create_like(const struct tree *model)
{
    enum grouping grouping = model->grouping == GROUP_TRACK ? GROUP_THREAD : model->grouping;

    return tree_create(model->catalog, model->type, grouping, model->is_raw);
}

/* A list by node of `from`, for the caller to free. Each root has its group's root in `to`. */
static uint32_t *place_roots(const struct tree *from, struct tree *to)
{
    uint32_t *places = memory_zeroed(from->nodes.count + 1, sizeof(*places));

    vector_each(group, &from->groups)
        places[group->root] = tree_reach_root(to, group->track);
    return places;
}

static void add_count(struct uniting *uniting, uint32_t root, const struct tree_node *node)
{
    struct tree *tree = uniting->timed;
    if (function_of(uniting, node->function)->lacks_calls)
        return;

    uint32_t any_path = tree_reach_child(tree, root, uniting->any_path);
    uint32_t place = tree_reach_child(tree, any_path, node->function);
    tree->nodes.items[place].calls += node->calls;
}

/* A filter's stand-in takes the place of different frames in timed and in sampled stacks. */
static bool is_untimed(const struct uniting *uniting, uint32_t id)
{
    const struct function *function = function_of(uniting, id);

    return function->is_counted ||
           (uniting->choice->sampled && function->module == NO_MODULE && !function->address);
}

/* Makes the calls from before each switch look like those after it. */
static void add_timed(struct uniting *uniting, const struct tree *from)
{
    struct tree *tree = uniting->timed;
    AUTO_FREE uint32_t *roots = place_roots(from, tree);
    AUTO_FREE uint32_t *places = place_roots(from, tree);

    for (uint32_t i = 0; i < from->nodes.count; i++) {
        const struct tree_node *node = &from->nodes.items[i];
        if (node->parent == NO_NODE)
            continue;

        roots[i] = roots[node->parent];
        places[i] = places[node->parent];
        if (!is_untimed(uniting, node->function)) {
            places[i] = tree_reach_child(tree, places[i], node->function);
            tree_add_calls(tree, places[i], node);
            map_put(&uniting->timed_functions, node->function, 1);
            vector_reach(&uniting->matches, places[i])->is_indirect |=
                !is_root(from, node->parent) &&
                is_untimed(uniting, from->nodes.items[node->parent].function);
        } else if (function_of(uniting, node->function)->is_counted) {
            add_count(uniting, roots[i], node);
        }

        uint32_t owner = places[i];
        if (is_root(tree, owner) && !uniting->choice->sampled)
            owner = tree_reach_child(tree, owner, uniting->no_timed_caller);
        tree_add_self(tree, owner, from, i);
    }
}

static void add_counted(struct uniting *uniting, const struct tree *from)
{
    AUTO_FREE uint32_t *roots = place_roots(from, uniting->timed);

    vector_each(node, &from->nodes) {
        if (node->parent != NO_NODE && is_root(from, node->parent) &&
            function_of(uniting, node->function)->is_counted)
            add_count(uniting, roots[node->parent], node);
    }
}

/* By node, for the caller to free. A stack outlasts its sample, so a range of time may open on it.
 */
static bool *find_sampled(const struct tree *tree)
{
    bool *has_samples = memory_zeroed(tree->nodes.count + 1, sizeof(*has_samples));

    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        if (node->parent != NO_NODE && (has_samples[i] || node->samples))
            has_samples[i] = has_samples[node->parent] = true;
    }
    return has_samples;
}

static struct tree *copy_samples(const struct tree *from)
{
    AUTO_FREE bool *has_samples = find_sampled(from);
    struct tree *tree = create_like(from);
    AUTO_FREE uint32_t *places = place_roots(from, tree);

    for (uint32_t i = 0; i < from->nodes.count; i++) {
        const struct tree_node *node = &from->nodes.items[i];
        if (node->parent == NO_NODE || !has_samples[i])
            continue;

        places[i] = tree_reach_child(tree, places[node->parent], node->function);
        tree_add_self(tree, places[i], from, i);
        vector_reach(&tree->timings, places[i])->is_only_sampled = true;
    }
    return tree;
}

static void match_paths(struct uniting *uniting, const struct tree *sampled)
{
    /* The timed node that a sampled one equals, or that its nearest timed caller does. */
    AUTO_FREE uint32_t *equals = place_roots(sampled, uniting->timed);

    for (uint32_t i = 0; i < sampled->nodes.count; i++) {
        const struct tree_node *node = &sampled->nodes.items[i];
        if (node->parent == NO_NODE)
            continue;

        equals[i] = equals[node->parent];
        if (!map_get(&uniting->timed_functions, node->function)) {
            if (!function_of(uniting, node->function)->is_counted)
                map_put(&uniting->unknown_calls, node->function, 1);
            continue;
        }

        equals[i] = tree_find_child(uniting->timed, equals[i], node->function);
        if (equals[i] == NO_NODE) {
            /* The focus began at a frame with no probe, which the timed stacks do not show. */
            if (uniting->choice->has_focus)
                map_put(&uniting->unknown_calls, node->function, 1);
            continue;
        }

        struct path_match *match = vector_reach(&uniting->matches, equals[i]);
        match->count++;
        match->node = i;
        match->is_indirect |=
            !is_root(sampled, node->parent) &&
            !map_get(&uniting->timed_functions, sampled->nodes.items[node->parent].function);
    }
}

static void place_calls(struct uniting *uniting, struct tree *united, const struct profile *timed)
{
    AUTO_FREE uint32_t *places = place_roots(timed->tree, united);

    for (uint32_t i = 0; i < timed->tree->nodes.count; i++) {
        const struct tree_node *node = &timed->tree->nodes.items[i];
        const struct path_match *match = vector_reach(&uniting->matches, i);
        if (node->parent == NO_NODE)
            continue;

        uint32_t caller = places[node->parent];
        if (match->is_indirect)
            caller = tree_reach_child(united, caller, uniting->any_path);
        places[i] = match->count == 1 && !match->is_indirect
                        ? match->node
                        : tree_reach_child(united, caller, node->function);

        tree_add_calls(united, places[i], node);
        *vector_reach(&united->timings, places[i]) =
            (struct tree_timing){timed->paths[i].total, timed->paths[i].clamped};
    }
}

static struct tree *unite(struct uniting *uniting, const struct tree *sampled,
                          struct profile *timed)
{
    struct tree *united = copy_samples(sampled);

    match_paths(uniting, united);
    profile_compute(timed, uniting->timed);
    place_calls(uniting, united, timed);
    return united;
}

/* The least depth that a node can have, and whether it may be deeper. */
struct level {
    uint64_t depth;
    bool is_open;
};

/* Frees the tree, and returns one in which deeper time goes to the last level. */
static struct tree *limit_depth(struct uniting *uniting, struct tree *from)
{
    struct tree *tree = create_like(from);
    AUTO_FREE uint32_t *places = place_roots(from, tree);
    AUTO_FREE struct level *levels = memory_zeroed(from->nodes.count + 1, sizeof(*levels));

    for (uint32_t i = 0; i < from->nodes.count; i++) {
        const struct tree_node *node = &from->nodes.items[i];
        if (node->parent == NO_NODE)
            continue;

        bool is_placeholder = function_of(uniting, node->function)->is_placeholder;
        levels[i].depth = levels[node->parent].depth + !is_placeholder;
        levels[i].is_open = levels[node->parent].is_open || is_placeholder;
        places[i] = places[node->parent];

        if (levels[i].depth <= uniting->choice->depth && levels[i].is_open) {
            map_put(&uniting->unknown_calls, node->function, 1);
        } else if (levels[i].depth <= uniting->choice->depth) {
            places[i] = tree_reach_child(tree, places[i], node->function);
            tree_add_calls(tree, places[i], node);
            *vector_reach(&tree->timings, places[i]) = tree_timing_of(from, i);
        }
        tree_add_self(tree, places[i], from, i);
    }

    tree_free(from);
    return tree;
}

/* Some of a function's calls would pass for all of them. */
static void drop_partial_calls(const struct uniting *uniting, struct tree *tree)
{
    vector_each(node, &tree->nodes) {
        if (node->parent != NO_NODE && (function_of(uniting, node->function)->lacks_calls ||
                                        map_get(&uniting->unknown_calls, node->function)))
            node->calls = node->timed = 0;
    }
}

void adaptive_profile(struct profile *profile, struct catalog *catalog,
                      const struct adaptive_choice *choice, const struct tree *timed,
                      const struct tree *counted, const struct tree *sampled)
{
    struct uniting uniting = {choice, catalog, create_like(timed)};
    struct profile timing = {0};

    uniting.any_path = reach_stand_in(catalog, "[any path]", true);
    uniting.no_timed_caller = reach_stand_in(catalog, "[no timed caller]", false);
    add_timed(&uniting, timed);
    add_counted(&uniting, counted);
    map_put(&uniting.unknown_calls, uniting.no_timed_caller, 1);

    struct tree *tree = sampled ? unite(&uniting, sampled, &timing) : uniting.timed;
    if (choice->depth)
        tree = limit_depth(&uniting, tree);
    drop_partial_calls(&uniting, tree);
    profile_compute(profile, tree);
    profile->is_adaptive = true;
    profile->unknown_calls = uniting.unknown_calls;

    if (sampled) {
        profile->probe_cost = timing.probe_cost;
        profile->subtracted = timing.subtracted;
        profile->clamped = timing.clamped;
        vector_each(node, &uniting.timed->nodes)
            profile->probe_time += node->parent == NO_NODE ? 0 : node->overhead / COST_SCALE;
        profile_free(&timing);
        tree_free(uniting.timed);
    }
    vector_free(&uniting.matches);
    map_free(&uniting.timed_functions);
}

void adaptive_check(const struct profile *profile)
{
    struct diagnostics *diagnostics = diagnostics_of(profile->catalog);
    if (!profile->is_adaptive)
        return;

    if (!profile_has_elapsed(profile) && catalog_count_counted(profile->catalog))
        diagnostics_warn(diagnostics, "counted-time-in-callers",
                         "there are no samples, so a counted function has no time of its own: it "
                         "is in the self time of its nearest timed caller; record with "
                         "--keep-timed to time one");
    if (profile_has_elapsed(profile) && profile->samples < FEWEST_SAMPLES &&
        profile->tree->nodes.count > profile->tree->groups.count)
        diagnostics_warn(
            diagnostics, "few-samples",
            "self and total are based on only {count} sample{}, so they say little; use the "
            "elapsed times, or pass --track calls for self times from the probes",
            profile->samples, units_plural(profile->samples));
}
