#include "analysis/tree/state_tree.h"

#define RUNNING_NAME "[running]"

/* A stack gets its nodes only once it has time, so that none is left empty. */
struct state_cursor {
    id_list functions;
    id_list nodes; /* of the first of those */
    uint64_t time;
    bool has_begun;
};

static uint32_t reach_module(struct catalog *catalog)
{
    for (uint32_t id = 0; id < catalog->modules.count; id++) {
        const char *path = catalog->modules.items[id].path;
        if (path && strcmp(path, WAIT_MODULE) == 0)
            return id;
    }
    return catalog_add_module(catalog, &(struct module){.path = WAIT_MODULE});
}

/* `syscall` is 1 + a function, or 0. Trees of one catalog share their markers. */
static uint32_t marker_of(struct tree *tree, unsigned state, uint32_t syscall)
{
    struct catalog *catalog = (struct catalog *)tree->catalog;
    uint64_t key = (uint64_t)state << 32 | syscall;
    uint64_t known = map_get(&tree->states->markers, key);
    if (known)
        return (uint32_t)known - 1;

    AUTO_FREE char *name =
        syscall ? text_format("%s [%s]",
                              catalog_function_name(catalog, syscall - 1, &(struct spare_name){0}),
                              state_name(state))
                : text_format("[%s]", state_name(state));
    struct function marker = {.name = name, .module = reach_module(catalog)};
    for (size_t id = catalog->functions.count; id && !known; id--) {
        const struct function *function = &catalog->functions.items[id - 1];
        if (function->module == marker.module && function->name && !strcmp(function->name, name))
            known = id;
    }

    known = known ? known : 1 + (uint64_t)catalog_add_function(catalog, &marker);
    map_put(&tree->states->markers, key, known);
    return (uint32_t)known - 1;
}

static uint32_t node_at(struct tree *tree, uint32_t track, size_t depth)
{
    struct state_cursor *cursor = &tree->states->cursors.items[track];
    uint32_t root = tree_reach_root(tree, track);

    while (cursor->nodes.count < depth) {
        uint32_t parent = cursor->nodes.count ? *vector_last(&cursor->nodes) : root;
        uint32_t child =
            tree_reach_child(tree, parent, cursor->functions.items[cursor->nodes.count]);

        vector_push(&cursor->nodes, child);
    }
    return depth ? cursor->nodes.items[depth - 1] : root;
}

static bool shows_running(const struct state_tree *states)
{
    return !states->omits_running && !states->sampled;
}

static void add_state(struct tree *tree, uint32_t track, unsigned state, uint64_t time)
{
    const id_list *functions = &tree->states->cursors.items[track].functions;
    size_t depth = state == STATE_RUNNING ? 0 : functions->count;
    uint32_t syscall = 0;

    tree->states->running += state == STATE_RUNNING ? time : 0;
    if (!time || (state == STATE_RUNNING && !shows_running(tree->states)))
        return;

    if (depth && catalog_is_syscall(tree->catalog, functions->items[depth - 1]))
        syscall = 1 + functions->items[--depth];

    uint32_t marker = marker_of(tree, state, syscall);
    uint32_t node = tree_reach_child(tree, node_at(tree, track, depth), marker);
    tree->nodes.items[node].self += time;
}

/* A summary of states was made from such a tree, so its stack has the marker already. */
static void add_summary(struct tree *tree, uint32_t track, uint64_t time)
{
    const id_list *functions = &tree->states->cursors.items[track].functions;
    if (!functions->count || !time)
        return;

    const char *name = tree->catalog->functions.items[*vector_last(functions)].name;
    if (name && strcmp(name, RUNNING_NAME) == 0) {
        add_state(tree, track, STATE_RUNNING, time);
    } else {
        uint32_t node = node_at(tree, track, functions->count);
        tree->nodes.items[node].self += time;
    }
}

static void add_sample(struct tree *tree, uint32_t track, const struct detail *detail)
{
    struct state_tree *states = tree->states;
    size_t depth = states->cursors.items[track].functions.count;
    if (!depth)
        return;

    uint32_t node = node_at(tree, track, depth);
    if (states->sampled->weight_unit == UNIT_NANOSECONDS)
        tree->nodes.items[node].self += detail_value(detail, SAMPLE_WEIGHT);
    else
        *vector_reach(&states->weights, node) += detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
}

void state_tree_take(struct tree *tree, const struct batch *batch)
{
    const struct track_type *type = catalog_type_of(tree->catalog, batch->track);
    struct state_cursor *cursor = vector_reach(&tree->states->cursors, batch->track);
    bool is_of_states = type == tree->type;
    if (!is_of_states && type != tree->states->sampled)
        return;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        if (event_pushes(event->kind)) {
            vector_push(&cursor->functions, event->id);
        } else if (event_pops(event->kind)) {
            cursor->functions.count--;
            cursor->nodes.count = MIN(cursor->nodes.count, cursor->functions.count);
        } else if (event->kind == EVENT_STATE && is_of_states && cursor->has_begun) {
            add_state(tree, batch->track, event->id, event->time - cursor->time);
        } else if (event->kind == EVENT_SUMMARY && is_of_states) {
            add_summary(tree, batch->track, detail_value(detail, SUMMARY_SELF));
        } else if (event->kind == EVENT_SAMPLE && !is_of_states) {
            add_sample(tree, batch->track, detail);
        }
        cursor->time = event->time;
        cursor->has_begun = true;
    }

    if (batch->ends_track) {
        vector_free(&cursor->functions);
        vector_free(&cursor->nodes);
        cursor->has_begun = false;
    }
}

void state_tree_finish(struct tree *tree)
{
    struct state_tree *states = tree->states;
    double sum = 0;

    vector_each(weight, &states->weights)
        sum += (double)*weight;
    for (size_t node = 0; sum > 0 && node < states->weights.count; node++) {
        double time = (double)states->running * ((double)states->weights.items[node] / sum);
        tree->nodes.items[node].self += (uint64_t)MIN(time + 0.5, (double)INT64_MAX);
    }
    vector_free(&states->weights);
}

void state_tree_free(struct state_tree *states)
{
    if (!states)
        return;

    vector_each(cursor, &states->cursors) {
        vector_free(&cursor->functions);
        vector_free(&cursor->nodes);
    }
    vector_free(&states->cursors);
    vector_free(&states->weights);
    map_free(&states->markers);
    free(states);
}
