#include "analysis/tree/tree.h"

#include "analysis/tree/state_tree.h"
#include "base/units.h"

/* The start of a frame whose call was not seen. */
#define UNTIMED INT64_MIN

struct open_frame {
    uint32_t node;
    uint32_t hash; /* of its path; only a hint */
    int64_t start; /* on the cursor's clock */

    /* What take_calls() has yet to add to the node. */
    uint64_t self;
    uint32_t probes;
    uint32_t calls;
};

/* Where a track is in the tree. */
struct tree_cursor {
    VECTOR(struct open_frame) frames; /* the first is the root */
    uint64_t time;
    uint64_t clock; /* time charged to functions, less the probes' cost, times COST_SCALE */
};

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t function)
{
    struct tree_node node = {.function = function, .parent = parent, .min = UINT64_MAX};
    return (uint32_t)vector_push(&tree->nodes, node);
}

uint32_t tree_reach_root(struct tree *tree, uint32_t track)
{
    uint32_t thread = tree->catalog->tracks.items[track].thread;
    uint64_t key = tree->grouping == GROUP_TRACK     ? track
                   : tree->grouping == GROUP_THREAD  ? thread
                   : tree->grouping == GROUP_PROCESS ? tree->catalog->threads.items[thread].pid
                                                     : 0;
    if (!map_get(&tree->roots, key)) {
        uint32_t root = add_node(tree, NO_NODE, 0);
        vector_push(&tree->groups, (struct tree_group){root, track, thread});
        map_put(&tree->roots, key, 1 + (uint64_t)root);
    }
    return (uint32_t)map_get(&tree->roots, key) - 1;
}

static inline uint32_t child_of(struct tree *tree, uint32_t parent, uint32_t function)
{
    uint64_t key = (uint64_t)parent << 32 | function;
    uint32_t child = (uint32_t)map_get(&tree->children, key);

    if (UNLIKELY(!child)) {
        child = add_node(tree, parent, function);
        map_put(&tree->children, key, child);
    }
    return child;
}

/*
 * The same, by way of a guess that is found by a hash of the whole path. Unlike a lookup by parent,
 * that need not wait for the lookup before it, and the node itself shows whether it is right.
 */
static inline uint32_t recent_child_of(struct tree *tree, uint32_t hash, uint32_t parent,
                                       uint32_t function)
{
    uint32_t *guess = &tree->guesses[hash >> (32 - TREE_GUESS_BITS)];
    const struct tree_node *node = &tree->nodes.items[*guess];

    if (UNLIKELY(node->parent != parent || node->function != function))
        *guess = child_of(tree, parent, function);
    return *guess;
}

/* The same for paths that come again in the order in which they first came, as summaries do. */
static uint32_t next_child_of(struct tree *tree, uint32_t parent, uint32_t function)
{
    const struct tree_node *next = &tree->nodes.items[++tree->last_pushed];

    if (tree->last_pushed == tree->nodes.count || next->parent != parent ||
        next->function != function)
        tree->last_pushed = child_of(tree, parent, function);
    return tree->last_pushed;
}

static inline void note_durations(struct tree_node *node, uint64_t count, uint64_t min,
                                  uint64_t max)
{
    node->timed += count;
    node->min = MIN(node->min, min);
    node->max = MAX(node->max, max);
}

static inline void end_call(struct tree_node *node, const struct open_frame *frame, uint64_t clock)
{
    int64_t length = (int64_t)(clock - (uint64_t)frame->start);
    uint64_t duration = (uint64_t)MAX(length, 0) / COST_SCALE;

    if (frame->start != UNTIMED)
        note_durations(node, 1, duration, duration);
}

static void add_summary(struct tree_node *node, const struct detail *detail, uint64_t cost)
{
    node->calls += detail_value(detail, SUMMARY_CALLS);
    node->self += detail_value(detail, SUMMARY_SELF);
    node->overhead += detail_value(detail, SUMMARY_PROBES) * cost;
    if (detail_value(detail, SUMMARY_TIMED))
        note_durations(node, detail_value(detail, SUMMARY_TIMED), detail_value(detail, SUMMARY_MIN),
                       detail_value(detail, SUMMARY_MAX));
}

static void add_sample(struct tree *tree, struct tree_node *node, const struct detail *detail)
{
    uint64_t count = detail ? detail_value(detail, SAMPLE_COUNT) : 1;
    uint64_t weight = detail ? detail_value(detail, SAMPLE_WEIGHT) : 1;
    if (!count)
        return;

    double mean = (double)weight / (double)count;
    double deviation = (double)detail_value(detail, SAMPLE_DEVIATION);
    node->samples += count;

    struct tree_weights *weights = vector_reach(&tree->weights, (size_t)(node - tree->nodes.items));
    weights->sum += weight;
    weights->squares += (double)count * (mean * mean + deviation * deviation);
}

static void take_event(struct tree *tree, struct tree_cursor *cursor, const struct batch *batch,
                       const struct event *event, uint64_t cost)
{
    struct open_frame *top = vector_last(&cursor->frames);
    struct tree_node *node = &tree->nodes.items[top->node];

    if (event->kind != EVENT_SKIP && !track_type_is_sampled(tree->type)) {
        uint64_t elapsed = event->time - cursor->time;
        uint64_t overhead = event_probes(event) * cost;
        node->self += elapsed;
        node->overhead += overhead;
        cursor->clock += elapsed * COST_SCALE - (tree->is_raw ? 0 : overhead);
    }
    cursor->time = event->time;

    if (event_pushes(event->kind)) {
        bool is_call = event->kind == EVENT_ENTER;
        uint32_t child = next_child_of(tree, top->node, event->id);
        tree->nodes.items[child].calls += is_call;
        top[1] = (struct open_frame){child, .start = is_call ? (int64_t)cursor->clock : UNTIMED};
        cursor->frames.count++;
    } else if (event_pops(event->kind)) {
        if (event->kind != EVENT_POP && !track_type_is_sampled(tree->type))
            end_call(node, top, cursor->clock);
        cursor->frames.count--;
    } else if (event->kind == EVENT_SUMMARY) {
        add_summary(node, event_detail(batch, event), cost);
    } else if (event->kind == EVENT_SAMPLE) {
        add_sample(tree, node, event_detail(batch, event));
    }
}

static inline void settle(struct tree_node *node, const struct open_frame *frame, uint64_t cost)
{
    node->self += frame->self;
    node->overhead += frame->probes * cost;
    node->calls += frame->calls;
}

/*
 * take_event() for enters and leaves alone. Returns the rest. A node is written once for each call,
 * at its end, as a processor may hold back every load until it knows where a store goes.
 */
static const struct event *take_calls(struct tree *tree, struct tree_cursor *cursor,
                                      const struct event *event, const struct event *end,
                                      uint64_t cost)
{
    struct open_frame *top = vector_last(&cursor->frames);
    struct open_frame *lowest = top;
    uint64_t subtracted = tree->is_raw ? 0 : cost;
    uint64_t time = cursor->time;
    uint64_t clock = cursor->clock;

    for (; event < end && event->kind <= EVENT_ENTER; event++) {
        uint64_t elapsed = event->time - time;
        time = event->time;
        clock += elapsed * COST_SCALE - subtracted;
        top->self += elapsed;
        top->probes++;

        if (event->kind == EVENT_ENTER) {
            uint32_t hash = (top->hash + event->id + 1) * UINT32_C(0x9e3779b1);
            uint32_t child = recent_child_of(tree, hash, top->node, event->id);
            *++top = (struct open_frame){child, hash, (int64_t)clock, .calls = 1};
        } else {
            struct tree_node *node = &tree->nodes.items[top->node];
            settle(node, top, cost);
            end_call(node, top--, clock);
            lowest = MIN(lowest, top);
        }
    }

    for (struct open_frame *frame = lowest; frame <= top; frame++) {
        settle(&tree->nodes.items[frame->node], frame, cost);
        frame->self = frame->probes = frame->calls = 0;
    }
    cursor->frames.count = (size_t)(top + 1 - cursor->frames.items);
    cursor->time = time;
    cursor->clock = clock;
    return event;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct tree *tree = CONTAINER_OF(sink, struct tree, sink);
    if (catalog_type_of(tree->catalog, batch->track) != tree->type && !tree->states)
        return true;
    if (tree->nodes.count > MOST_CALL_PATHS) {
        error_set(error, ERROR_LIMIT, "there are more than %s distinct call paths",
                  units_count(MOST_CALL_PATHS).text);
        return error_advise(error, "narrow it with --depth, --focus or --time");
    }
    if (tree->states) {
        state_tree_take(tree, batch);
        return true;
    }

    struct tree_cursor *cursor = vector_reach(&tree->cursors, batch->track);
    if (!cursor->frames.count && batch->count) {
        vector_push(&cursor->frames,
                    (struct open_frame){tree_reach_root(tree, batch->track), .start = UNTIMED});
        cursor->time = batch->events[0].time;
    }
    vector_reserve(&cursor->frames, batch->count);

    uint64_t cost = tree->catalog->tracks.items[batch->track].probe_cost;
    const struct event *end = batch->events + batch->count;
    for (const struct event *event = batch->events; event < end;) {
        if (event->kind <= EVENT_ENTER && !track_type_is_sampled(tree->type))
            event = take_calls(tree, cursor, event, end, cost);
        else
            take_event(tree, cursor, batch, event++, cost);
    }

    if (batch->ends_track)
        vector_free(&cursor->frames);
    return true;
}

struct tree *tree_create(const struct catalog *catalog, const struct track_type *type,
                         enum grouping grouping, bool is_raw)
{
    struct tree *tree = memory_new(struct tree);

    tree->sink.take = take_batch;
    tree->catalog = catalog;
    tree->type = type;
    tree->grouping = grouping;
    tree->is_raw = is_raw;
    tree->states = type->kind == TRACK_STATES ? memory_new(struct state_tree) : NULL;
    return tree;
}

uint32_t tree_reach_child(struct tree *tree, uint32_t parent, uint32_t function)
{
    return child_of(tree, parent, function);
}

uint32_t tree_find_child(const struct tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t child = (uint32_t)map_get(&tree->children, (uint64_t)parent << 32 | function);

    return child ? child : NO_NODE;
}

void tree_add_self(struct tree *tree, uint32_t node, const struct tree *other, size_t others)
{
    const struct tree_node *from = &other->nodes.items[others];
    struct tree_node *sum = &tree->nodes.items[node];

    sum->self += from->self;
    sum->overhead += from->overhead;
    sum->samples += from->samples;
    if (from->samples) {
        struct tree_weights *weights = vector_reach(&tree->weights, node);
        weights->sum += tree_weights_of(other, others).sum;
        weights->squares += tree_weights_of(other, others).squares;
    }
}

void tree_add_calls(struct tree *tree, uint32_t node, const struct tree_node *other)
{
    tree->nodes.items[node].calls += other->calls;
    if (other->timed)
        note_durations(&tree->nodes.items[node], other->timed, other->min, other->max);
}

struct tree *tree_merge_groups(const struct tree *tree, id_list *places)
{
    struct tree *merged = tree_create(tree->catalog, tree->type, GROUP_NOTHING, tree->is_raw);

    vector_each(node, &tree->nodes) {
        uint32_t place =
            node->parent == NO_NODE
                ? tree_reach_root(merged, 0)
                : child_of(merged, *vector_reach(places, node->parent), node->function);

        vector_push(places, place);
        tree_add_self(merged, place, tree, (size_t)(node - tree->nodes.items));
        tree_add_calls(merged, place, node);
    }
    return merged;
}

double tree_squared_samples(const struct tree *tree, size_t node)
{
    if (tree->type->unit == UNIT_SAMPLES)
        return (double)tree->nodes.items[node].samples;
    return tree_weights_of(tree, node).squares;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;

    vector_each(cursor, &tree->cursors)
        vector_free(&cursor->frames);
    vector_free(&tree->cursors);
    state_tree_free(tree->states);
    vector_free(&tree->nodes);
    vector_free(&tree->groups);
    vector_free(&tree->weights);
    vector_free(&tree->timings);
    map_free(&tree->children);
    map_free(&tree->roots);
    free(tree);
}
