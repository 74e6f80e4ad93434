#include "file/fold.h"

#include <endian.h>

#define UNTIMED INT64_MIN
#define RECENT_CHILDREN 8
#define FIRST_CAPACITY 256

/* Beyond the open frames. Filters may be about to merge them all, in far less memory. */
#define ENOUGH_NODES (3U << 16)

/*
 * One cache line, with all that a plain call touches. It holds the sum of its frames' lengths, and
 * its own time is worked out on delivery. Node 0 is none.
 */
struct fold_node {
    uint32_t operation;               /* FIRST_ENTER + its function */
    uint32_t plain_calls;             /* that an enter began and a leave ended, in one run */
    uint32_t recent[RECENT_CHILDREN]; /* their offsets, by the low bits of their operations */
    uint64_t length;                  /* on the clock, as are the extremes */
    int64_t min;
    int64_t max;
};

/* The rest of a node. Its counts are those besides the plain calls'. */
struct fold_rest {
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t calls;
    uint64_t timed;
    uint64_t probes;
};

struct fold_frame {
    size_t parent; /* its offset; the top frame's own node is `fold->node` */
    uint64_t start;
};

/* What delivery must know of a run's ends. */
struct fold_edge {
    enum {
        EDGE_CLOSE,       /* a frame that the run began with; `node` is 0 if its end was not seen */
        EDGE_OPEN_CALL,   /* a frame that it leaves open */
        EDGE_OPEN_PUSHED, /* the same, with no call seen */
    } kind;
    uint32_t node;
    uint64_t clock;
};

/* Chunks of one track, each of which follows on from the last. */
struct chunk_run {
    struct chunk_header first;
    struct chunk_place last;
    size_t count;
    bool is_sound; /* only the last may not be */
    size_t depth;  /* at its start */
    size_t edges_end;
    uint64_t clock; /* at its end; it starts at 0 */
};

struct fold_root {
    uint32_t track;
    uint32_t node;
};

struct fold {
    struct catalog *catalog;
    unsigned version;
    bool is_raw;

    VECTOR(struct fold_node) nodes; /* aligned, so only add_node() makes it grow */
    VECTOR(struct fold_rest) rests; /* by node */
    struct map children;            /* from parent << 32 | operation; of those that share a slot */
    struct map root_indexes;        /* by track */
    VECTOR(struct fold_root) roots;
    VECTOR(struct chunk_run) runs;
    VECTOR(struct fold_edge) edges;

    /* In the run that is being folded. */
    struct column_cursor cursor;
    VECTOR(struct fold_frame) frames;
    id_list pushed;   /* the depths of the frames whose calls were not seen in it */
    size_t inherited; /* how many of those it began with */
    uint32_t node;
    uint64_t clock;
    uint64_t cost;

    struct batcher batcher;
};

static uint32_t add_node(struct fold *fold, uint32_t parent, uint32_t operation)
{
    struct fold_node node = {operation, .min = INT64_MAX, .max = INT64_MIN};

    if (fold->nodes.count == fold->nodes.capacity) {
        struct fold_node *old = fold->nodes.items;

        fold->nodes.capacity = MAX(2 * fold->nodes.count, FIRST_CAPACITY);
        fold->nodes.items = memory_aligned(sizeof(node), fold->nodes.capacity * sizeof(node));
        if (old)
            memcpy(fold->nodes.items, old, fold->nodes.count * sizeof(node));
        free(old);
    }
    vector_push(&fold->rests, (struct fold_rest){parent});
    return (uint32_t)vector_push(&fold->nodes, node);
}

/* An offset in bytes takes one instruction less to follow than an index. */
static inline size_t offset_of(uint32_t node)
{
    return node * sizeof(struct fold_node);
}

static inline struct fold_node *node_at(struct fold_node *nodes, size_t offset)
{
    return (struct fold_node *)((char *)nodes + offset);
}

__attribute__((noinline)) static uint32_t child_of(struct fold *fold, uint32_t parent,
                                                   uint32_t operation)
{
    uint32_t slot = operation % RECENT_CHILDREN;
    uint32_t recent = fold->nodes.items[parent].recent[slot] / sizeof(struct fold_node);
    uint32_t rival = fold->nodes.items[recent].operation;
    if (rival == operation)
        return recent;

    uint64_t key = (uint64_t)parent << 32;
    uint32_t child = recent ? (uint32_t)map_get(&fold->children, key | operation) : 0;
    if (!child) {
        child = add_node(fold, parent, operation);
        if (recent) {
            map_put(&fold->children, key | operation, child);
            map_put(&fold->children, key | rival, recent);
        }
    }
    fold->nodes.items[parent].recent[slot] = (uint32_t)offset_of(child);
    return child;
}

static inline void note_extremes(struct fold_node *node, int64_t length)
{
    if (UNLIKELY(length < node->min))
        node->min = length;
    if (UNLIKELY(length > node->max))
        node->max = length;
}

static inline void end_plain_call(struct fold_node *node, uint64_t length)
{
    node->length += length;
    node->plain_calls++;
    note_extremes(node, (int64_t)length);
}

static inline uint64_t delta_of(struct column_cursor *cursor, uint64_t stored)
{
    return (UNLIKELY(stored == LONG_DELTA) ? column_cursor_long_delta(cursor) : stored) *
           COST_SCALE;
}

/* Folds plain enters and leaves, up to the first event that needs more care, or the last. */
__attribute__((noinline)) static void fold_plain_events(struct fold *fold)
{
    struct column_cursor *cursor = &fold->cursor;
    if (fold->frames.count + cursor->left > MOST_STACK_DEPTH)
        return;

    vector_reserve(&fold->frames, cursor->left);
    struct fold_frame *top = fold->frames.items + fold->frames.count;
    const struct fold_frame *floor =
        fold->frames.items + (fold->pushed.count ? *vector_last(&fold->pushed) : 0);
    const uint16_t *operations = cursor->operations + cursor->left - 1;
    const uint8_t *deltas = cursor->deltas + cursor->left - 1;
    struct fold_node *nodes = fold->nodes.items;
    struct fold_node *node = &nodes[fold->node];
    uint64_t clock = fold->clock;
    const uint64_t cost = fold->cost;

    /* The index counts up to 0, which spares a register. */
    ptrdiff_t i = 1 - (ptrdiff_t)cursor->left;
    for (; i < 0; i++) {
        uint32_t operation = le16toh(operations[i]);
        if (!operation) {
            if (UNLIKELY(top == floor))
                break;
            clock += delta_of(cursor, deltas[i]) - cost;
            top--;
            end_plain_call(node, clock - top->start);
            node = node_at(nodes, top->parent);
            continue;
        }

        size_t parent = (size_t)((char *)node - (char *)nodes);
        struct fold_node *child = node_at(nodes, node->recent[operation % RECENT_CHILDREN]);
        if (UNLIKELY(child->operation != operation)) {
            if (operation < FIRST_ENTER)
                break;
            uint32_t found = child_of(fold, (uint32_t)(node - nodes), operation);
            nodes = fold->nodes.items;
            node = node_at(nodes, parent);
            child = &nodes[found];
        }

        clock += delta_of(cursor, deltas[i]) - cost;
        if (operations[i + 1]) {
            *top++ = (struct fold_frame){parent, clock};
            node = child;
        } else {
            uint64_t length = delta_of(cursor, deltas[++i]) - cost;
            end_plain_call(child, length);
            clock += length;
        }
    }

    cursor->operations = operations + i;
    cursor->deltas = deltas + i;
    cursor->left = (size_t)(1 - i);
    fold->frames.count = (size_t)(top - fold->frames.items);
    fold->node = (uint32_t)(node - nodes);
    fold->clock = clock;
}

static bool push(struct fold *fold, uint64_t function, bool is_call)
{
    if (!columns_may_push(fold->catalog, fold->frames.count, function))
        return false;

    vector_push(&fold->frames, (struct fold_frame){offset_of(fold->node), fold->clock});
    fold->node = child_of(fold, fold->node, FIRST_ENTER + (uint32_t)function);
    if (!is_call)
        vector_push(&fold->pushed, (uint32_t)fold->frames.count);
    return true;
}

/* Returns whether the frame's call was seen in this run. */
static bool pop(struct fold *fold, bool sees_end)
{
    bool is_call = !fold->pushed.count || *vector_last(&fold->pushed) != fold->frames.count;
    const struct fold_frame *frame = &fold->frames.items[--fold->frames.count];
    struct fold_node *node = &fold->nodes.items[fold->node];
    uint32_t parent = (uint32_t)(frame->parent / sizeof(*node));

    node->length += fold->clock - frame->start;
    fold->pushed.count -= !is_call;
    if (is_call) {
        fold->rests.items[parent].probes++;
        fold->rests.items[fold->node].calls++;
        fold->rests.items[fold->node].timed += sees_end;
    }
    if (is_call && sees_end)
        note_extremes(node, (int64_t)(fold->clock - frame->start));
    fold->node = parent;
    return is_call;
}

/* Folds one event of any kind. An enter's probe is counted when its frame ends. */
static bool fold_event(struct fold *fold)
{
    struct event event;
    uint64_t values[DETAIL_MOST_VALUES];
    struct detail detail = {0};
    bool ok = column_cursor_next(&fold->cursor, &event, &detail, values);

    free((char *)detail.text);
    if (!ok || (event_pops(event.kind) && !fold->frames.count))
        return false;

    if (event.kind != EVENT_SKIP)
        fold->clock += event.time * COST_SCALE - event_probes(&event) * fold->cost;
    if (event.kind == EVENT_TICK || event.kind == EVENT_LEAVE)
        fold->rests.items[fold->node].probes += event_probes(&event);
    if (!event_pops(event.kind))
        return !event_pushes(event.kind) || push(fold, event.id, event.kind == EVENT_ENTER);

    if (fold->frames.count == fold->inherited) {
        vector_push(
            &fold->edges,
            (struct fold_edge){EDGE_CLOSE, event.kind == EVENT_POP ? 0 : fold->node, fold->clock});
        fold->inherited--;
    }
    pop(fold, event.kind != EVENT_POP);
    return true;
}

static uint64_t cost_of(const struct fold *fold, uint32_t track)
{
    return fold->is_raw ? 0 : fold->catalog->tracks.items[track].probe_cost;
}

/* The open frames are popped from the top, and their edges go in from the bottom. */
static void end_run(struct fold *fold)
{
    size_t first_open = fold->edges.count;
    if (!fold->runs.count)
        return;

    while (fold->frames.count) {
        size_t depth = fold->frames.count;
        uint64_t start = vector_last(&fold->frames)->start;
        bool is_call = pop(fold, false);

        if (depth > fold->inherited)
            *vector_reach(&fold->edges, first_open + depth - 1 - fold->inherited) =
                (struct fold_edge){is_call ? EDGE_OPEN_CALL : EDGE_OPEN_PUSHED, 0, start};
    }
    vector_last(&fold->runs)->edges_end = fold->edges.count;
    vector_last(&fold->runs)->clock = fold->clock;
}

static void begin_run(struct fold *fold, const struct chunk_header *header)
{
    size_t root = map_index(&fold->root_indexes, header->track, &fold->roots,
                            (struct fold_root){header->track, add_node(fold, 0, 0)});

    vector_push(&fold->runs, (struct chunk_run){*header});
    fold->node = fold->roots.items[root].node;
    fold->cost = cost_of(fold, header->track);
    fold->clock = 0;
    fold->inherited = 0;
}

static bool follows_on(const struct fold *fold, const struct chunk_header *header, uint64_t depth)
{
    const struct chunk_run *run = fold->runs.count ? vector_last(&fold->runs) : NULL;

    return run && run->is_sound && header->track == run->first.track &&
           header->sequence == run->last.header.sequence + 1 &&
           header->start == run->last.header.end && depth == fold->frames.count;
}

static bool fold_columns(struct fold *fold, struct chunk_run *run, uint64_t depth)
{
    struct bytes *extras = &fold->cursor.extras;

    for (uint64_t i = 0; i < depth; i++) {
        uint64_t function = bytes_varint(extras);
        if (run->count)
            continue;
        if (extras->failed || !push(fold, function, false))
            return false;
        run->depth = ++fold->inherited;
    }

    while (fold->cursor.left) {
        fold_plain_events(fold);
        if (fold->cursor.left && !fold_event(fold))
            return false;
    }
    return !extras->failed;
}

bool fold_add_chunk(struct fold *fold, const struct chunk_place *place,
                    const struct columns *columns)
{
    fold->cursor = column_cursor_start(columns ? columns : &(struct columns){0}, fold->version);

    uint64_t depth = bytes_varint(&fold->cursor.extras);
    if (!follows_on(fold, &place->header, depth)) {
        end_run(fold);
        begin_run(fold, &place->header);
    }

    struct chunk_run *run = vector_last(&fold->runs);
    run->is_sound = fold->cursor.left <= FOLD_MOST_CHUNK_EVENTS && fold_columns(fold, run, depth);
    run->last = *place;
    run->count++;
    return fold->nodes.count < ENOUGH_NODES + 4 * fold->frames.count;
}

/* Times the calls that began before a run and end in it. */
static void settle_run(struct fold *fold, const struct chunk_run *run, size_t first_edge,
                       struct fold_carry *carry)
{
    if (run->first.sequence != carry->next_sequence || run->first.start != carry->time ||
        run->depth != carry->starts.count) {
        for (carry->starts.count = 0; carry->starts.count < run->depth;)
            vector_push(&carry->starts, UNTIMED);
    }

    for (size_t i = first_edge; i < run->edges_end; i++) {
        const struct fold_edge *edge = &fold->edges.items[i];
        uint64_t clock = carry->clock + edge->clock;
        if (edge->kind != EDGE_CLOSE) {
            vector_push(&carry->starts, edge->kind == EDGE_OPEN_CALL ? (int64_t)clock : UNTIMED);
            continue;
        }

        int64_t start = carry->starts.items[--carry->starts.count];
        if (edge->node && start != UNTIMED) {
            note_extremes(&fold->nodes.items[edge->node], (int64_t)(clock - (uint64_t)start));
            fold->rests.items[edge->node].timed++;
        }
    }

    carry->clock += run->clock;
    carry->time = run->last.header.end;
    carry->next_sequence = run->last.header.sequence + 1;
    carry->chunks_left -= run->count;
    if (!run->is_sound)
        index_note_damage(diagnostics_of(fold->catalog), run->last.offset, run->last.header.count);
    if (!run->is_sound || !carry->chunks_left)
        vector_free(&carry->starts);
}

static void add_summary(struct fold *fold, uint32_t index, uint64_t cost)
{
    const struct fold_node *nodes = fold->nodes.items;
    const struct fold_node *node = &nodes[index];
    const struct fold_rest *rest = &fold->rests.items[index];
    uint64_t timed = node->plain_calls + rest->timed;
    uint64_t probes = node->plain_calls + rest->probes;
    uint64_t length = node->length;

    for (uint32_t child = rest->first_child; child; child = fold->rests.items[child].next_sibling) {
        probes += nodes[child].plain_calls;
        length -= nodes[child].length;
    }

    uint64_t values[SUMMARY_VALUES] = {
        [SUMMARY_CALLS] = (uint64_t)node->plain_calls + rest->calls,
        [SUMMARY_SELF] = (length + probes * cost) / COST_SCALE,
        [SUMMARY_PROBES] = probes,
        [SUMMARY_TIMED] = timed,
        [SUMMARY_MIN] = timed ? (uint64_t)MAX(node->min, 0) / COST_SCALE : 0,
        [SUMMARY_MAX] = (uint64_t)MAX(node->max, 0) / COST_SCALE,
    };
    columns_require_function(fold->catalog, node->operation - FIRST_ENTER);
    batcher_add(&fold->batcher, EVENT_PUSH, node->operation - FIRST_ENTER, 0);
    batcher_add_detailed(&fold->batcher, EVENT_SUMMARY, 0, 0,
                         &(struct detail){DETAIL_SUMMARY, values, SUMMARY_VALUES});
}

/* Children come in the order in which they were first called, as they would event by event. */
static void add_paths(struct fold *fold, const struct fold_root *root)
{
    const struct fold_rest *nodes = fold->rests.items;

    for (uint32_t node = root->node, next = nodes[node].first_child; next || node != root->node;) {
        if (next) {
            node = next;
            next = nodes[node].first_child;
            add_summary(fold, node, cost_of(fold, root->track));
        } else {
            next = nodes[node].next_sibling;
            node = nodes[node].parent;
            batcher_add(&fold->batcher, EVENT_POP, 0, 0);
        }
    }
}

bool fold_deliver(struct fold *fold, struct fold_carry *carries, struct sink *sink,
                  struct error *error)
{
    size_t first_edge = 0;
    bool ok = true;

    end_run(fold);
    vector_each(run, &fold->runs) {
        settle_run(fold, run, first_edge, &carries[run->first.track]);
        first_edge = run->edges_end;
    }

    for (uint32_t i = (uint32_t)fold->nodes.count; --i > 0;) {
        struct fold_rest *parent = &fold->rests.items[fold->rests.items[i].parent];
        fold->rests.items[i].next_sibling = parent->first_child;
        parent->first_child = i;
    }

    vector_each(root, &fold->roots) {
        batcher_begin(&fold->batcher, sink, root->track, 0);
        batcher_add(&fold->batcher, EVENT_TICK, 0, 0); /* the track is there even with no calls */
        add_paths(fold, root);
        if (!(ok = batcher_finish(&fold->batcher, !carries[root->track].chunks_left, error)))
            break;
    }

    fold->nodes.count = fold->rests.count = 1;
    fold->roots.count = fold->runs.count = fold->edges.count = 0;
    map_free(&fold->children);
    map_free(&fold->root_indexes);
    return ok;
}

bool fold_suits(const struct catalog *catalog)
{
    const struct track_type *type = catalog->types.items[0];

    return catalog->types.count == 1 &&
           (type->kind == TRACK_CALLS || type->kind == TRACK_INSTRUCTIONS) &&
           (type->capabilities & (HAS_TIMELINE | HAS_RESULTS)) == HAS_TIMELINE;
}

struct fold *fold_create(struct catalog *catalog, unsigned version, bool is_raw)
{
    struct fold *fold = memory_new(struct fold);

    fold->catalog = catalog;
    fold->version = version;
    fold->is_raw = is_raw;
    add_node(fold, 0, 0);
    return fold;
}

void fold_free(struct fold *fold)
{
    if (!fold)
        return;

    vector_free(&fold->nodes);
    vector_free(&fold->rests);
    vector_free(&fold->roots);
    vector_free(&fold->runs);
    vector_free(&fold->edges);
    vector_free(&fold->frames);
    vector_free(&fold->pushed);
    map_free(&fold->children);
    map_free(&fold->root_indexes);
    free(fold);
}
