#include "analysis/waits/chains.h"

#include "base/units.h"

#define MOST_CHAINS (1U << 20)
#define FEWEST_COMPACTED_PIECES 64

/* A thread wakes whoever joins it after its own track has ended, but not long after. */
#define AFTERLIFE SECOND

/* Some of the time from `start` to `end`: all of it, until pieces have been added up. */
struct history_piece {
    uint64_t start;
    uint64_t end;
    uint64_t time;
    uint32_t chain;
};

struct track_history {
    VECTOR(struct history_piece) pieces; /* in order of their ends */
    size_t compacted;                    /* how many there were after that was last done */
    uint64_t time;                       /* where the next interval starts */
    bool has_begun;
    bool has_ended;
};

typedef VECTOR(uint64_t) time_list;

static uint32_t reach_chain(struct wait_chains *chains, uint32_t group, uint32_t next)
{
    vector_reach(&chains->all, 0);
    if (chains->all.count >= MOST_CHAINS &&
        !map_get(&chains->by_parts, (uint64_t)group << 32 | next))
        next = 0;

    struct chain chain = {group, next, chains->all.items[next].length + 1};
    return (uint32_t)map_index(&chains->by_parts, (uint64_t)group << 32 | next, &chains->all,
                               chain);
}

static uint32_t without_last(struct wait_chains *chains, uint32_t chain)
{
    uint32_t groups[LONGEST_CHAIN];
    size_t count = 0;

    for (; chains->all.items[chain].next; chain = chains->all.items[chain].next)
        groups[count++] = chains->all.items[chain].group;
    for (chain = 0; count;)
        chain = reach_chain(chains, groups[--count], chain);
    return chain;
}

static uint32_t prefix(struct wait_chains *chains, uint32_t group, uint32_t next)
{
    const struct chain *first = &chains->all.items[next];

    if (first->next && chains->share_lock(chains->context, group, first->group))
        next = first->next;
    if (chains->all.items[next].length == LONGEST_CHAIN)
        next = without_last(chains, next);
    return reach_chain(chains, group, next);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Where the intervals that have yet to end begin, in order. */
static time_list find_cuts(struct wait_chains *chains)
{
    time_list cuts = {0};
    size_t kept = 0;

    vector_each(track, &chains->live) {
        if (!chains->histories.items[*track].has_ended) {
            vector_push(&cuts, chains->histories.items[*track].time);
            chains->live.items[kept++] = *track;
        }
    }
    chains->live.count = kept;
    vector_sort(&cuts, compare_times);
    return cuts;
}

static int compare_chains_of_pieces(const void *left, const void *right)
{
    return COMPARE(((const struct history_piece *)left)->chain,
                   ((const struct history_piece *)right)->chain);
}

/* Adds up, by chain, the pieces from `first` to before `end`. Returns where the next one goes. */
static struct history_piece *add_up(struct history_piece *first, const struct history_piece *end,
                                    struct history_piece *to)
{
    uint64_t earliest = UINT64_MAX;
    uint64_t latest = end[-1].end;
    for (const struct history_piece *piece = first; piece < end; piece++)
        earliest = MIN(earliest, piece->start);
    qsort(first, (size_t)(end - first), sizeof(*first), compare_chains_of_pieces);

    const struct history_piece *start = to;
    for (const struct history_piece *piece = first; piece < end; piece++) {
        if (to > start && to[-1].chain == piece->chain)
            to[-1].time += piece->time;
        else
            *to++ = (struct history_piece){earliest, latest, piece->time, piece->chain};
    }
    return to;
}

/*
 * A wait that has yet to end began at a cut, or will begin after all of these pieces. So nothing is
 * lost by adding up those that lie between the same two cuts.
 */
static void compact(struct wait_chains *chains, struct track_history *history)
{
    AUTO_FREE time_list cuts = find_cuts(chains);
    const struct history_piece *end = history->pieces.items + history->pieces.count;
    struct history_piece *to = history->pieces.items;

    for (struct history_piece *piece = history->pieces.items; piece < end;) {
        size_t next = vector_count_leading(cut, &cuts, *cut <= piece->start);
        uint64_t limit = next < cuts.count ? cuts.items[next] : UINT64_MAX;
        struct history_piece *first = piece;

        while (piece < end && piece->end <= limit)
            piece++;
        if (piece == first)
            *to++ = *piece++; /* it lies across a cut */
        else if (next)
            to = add_up(first, piece, to);
    }
    history->compacted = history->pieces.count = (size_t)(to - history->pieces.items);
}

static void add_piece(struct wait_chains *chains, const struct chain_interval *interval,
                      struct history_piece piece)
{
    struct track_history *history = &chains->histories.items[interval->track];
    struct chain *chain = &chains->all.items[piece.chain];
    if (!piece.time)
        return;

    chain->whole_time += piece.time;
    chain->time += interval->is_selected ? piece.time : 0;
    vector_push(&history->pieces, piece);
}

static void add_stretch(struct wait_chains *chains, const struct chain_interval *interval,
                        uint64_t start, uint64_t end, uint32_t next)
{
    if (start < end)
        add_piece(chains, interval,
                  (struct history_piece){start, end, end - start,
                                         reach_chain(chains, interval->group, next)});
}

/* Returns the time up to which the wait is explained. */
static uint64_t follow_waker(struct wait_chains *chains, const struct chain_interval *wait,
                             const struct track_history *waker)
{
    size_t first = vector_count_leading(piece, &waker->pieces, piece->end <= wait->start);
    uint64_t covered = wait->start;

    for (size_t i = first; i < waker->pieces.count; i++) {
        struct history_piece piece = waker->pieces.items[i];
        uint64_t start = MAX(piece.start, wait->start);
        if (piece.end > wait->end)
            break;

        add_stretch(chains, wait, covered, start, 0);
        add_piece(chains, wait,
                  (struct history_piece){start, piece.end, MIN(piece.time, piece.end - start),
                                         prefix(chains, wait->group, piece.chain)});
        covered = piece.end;
    }

    /* It is running now, as it has just woken this one, and has been since its last interval. */
    if (waker->has_ended || waker->time > wait->end)
        return covered;

    add_stretch(chains, wait, covered, waker->time, 0);
    add_stretch(chains, wait, MAX(covered, waker->time), wait->end,
                reach_chain(chains, wait->waker_running, 0));
    return wait->end;
}

static void forget_the_ended(struct wait_chains *chains, uint64_t now)
{
    for (; chains->forgotten < chains->ended.count; chains->forgotten++) {
        struct track_history *history =
            &chains->histories.items[chains->ended.items[chains->forgotten]];
        if (now < history->time || now - history->time < AFTERLIFE)
            return;
        vector_free(&history->pieces);
    }
}

void chains_skip(struct wait_chains *chains, uint32_t track, uint64_t time)
{
    struct track_history *history = vector_reach(&chains->histories, track);

    if (!history->has_begun)
        vector_push(&chains->live, track);
    history->has_begun = true;
    history->time = time;
}

void chains_add(struct wait_chains *chains, const struct chain_interval *interval)
{
    uint64_t covered = interval->start;

    chains_skip(chains, interval->track, interval->end);
    if (interval->waker && interval->waker - 1 != interval->track &&
        vector_reach(&chains->histories, interval->waker - 1)->has_begun)
        covered = follow_waker(chains, interval, &chains->histories.items[interval->waker - 1]);
    add_stretch(chains, interval, covered, interval->end, 0);

    /* Finding the cuts takes a step for each live track, which must not be done too often. */
    struct track_history *history = &chains->histories.items[interval->track];
    if (history->pieces.count >
        2 * history->compacted + FEWEST_COMPACTED_PIECES + chains->live.count / 8)
        compact(chains, history);
    forget_the_ended(chains, interval->end);
}

void chains_end_track(struct wait_chains *chains, uint32_t track)
{
    vector_reach(&chains->histories, track)->has_ended = true;
    vector_push(&chains->ended, track);
}

static void free_histories(struct wait_chains *chains)
{
    vector_each(history, &chains->histories)
        vector_free(&history->pieces);
    vector_free(&chains->histories);
    vector_free(&chains->live);
    vector_free(&chains->ended);
    map_free(&chains->by_parts);
}

static int compare_groups_of_chains(const void *left, const void *right, void *context)
{
    const struct chain *all = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return all[a].group != all[b].group ? COMPARE(all[a].group, all[b].group) : COMPARE(a, b);
}

void chains_finish(struct wait_chains *chains)
{
    free_histories(chains);
    vector_each(chain, &chains->all) {
        if (chain->time && chain->next)
            vector_push(&chains->by_group, (uint32_t)(chain - chains->all.items));
    }
    if (chains->by_group.count)
        qsort_r(chains->by_group.items, chains->by_group.count, sizeof(uint32_t),
                compare_groups_of_chains, chains->all.items);
}

struct step_node {
    struct chain_step step;
    size_t parent;
};

static int compare_step_nodes(const void *left, const void *right, void *context)
{
    const struct step_node *nodes = context;
    size_t a = *(const uint32_t *)left;
    size_t b = *(const uint32_t *)right;
    int by_depth = COMPARE(nodes[a].step.depth, nodes[b].step.depth);

    /* What decides is the two siblings that they are, or descend from. */
    while (nodes[a].step.depth > nodes[b].step.depth)
        a = nodes[a].parent;
    while (nodes[b].step.depth > nodes[a].step.depth)
        b = nodes[b].parent;
    if (a == b)
        return by_depth;
    while (nodes[a].parent != nodes[b].parent) {
        a = nodes[a].parent;
        b = nodes[b].parent;
    }
    return nodes[a].step.time != nodes[b].step.time
               ? COMPARE(nodes[b].step.time, nodes[a].step.time)
               : COMPARE(a, b);
}

chain_step_list chains_steps(const struct wait_chains *chains, uint32_t group)
{
    const struct chain *all = chains->all.items;
    AUTO_FREE VECTOR(struct step_node) nodes = {0};
    AUTO_FREE struct map children = {0};
    AUTO_FREE id_list order = {0};
    chain_step_list steps = {0};

    vector_push(&nodes, (struct step_node){{group}});
    for (size_t i = vector_count_leading(each, &chains->by_group, all[*each].group < group);
         i < chains->by_group.count && all[chains->by_group.items[i]].group == group; i++) {
        const struct chain *whole = &all[chains->by_group.items[i]];
        size_t node = 0;

        for (uint32_t link = whole->next, depth = 1; link; link = all[link].next, depth++) {
            node = map_index(&children, (uint64_t)node << 32 | all[link].group, &nodes,
                             (struct step_node){{all[link].group, depth}, node});
            nodes.items[node].step.time += whole->time;
        }
    }

    for (uint32_t node = 1; node < nodes.count; node++)
        vector_push(&order, node);
    if (order.count)
        qsort_r(order.items, order.count, sizeof(uint32_t), compare_step_nodes, nodes.items);
    vector_each(node, &order)
        vector_push(&steps, nodes.items[*node].step);
    return steps;
}

void chains_free(struct wait_chains *chains)
{
    free_histories(chains);
    vector_free(&chains->all);
    vector_free(&chains->by_group);
}
