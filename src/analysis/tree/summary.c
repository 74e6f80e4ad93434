#include "analysis/tree/summary.h"

#include "analysis/tree/profile.h"
#include "model/batcher.h"
#include "model/periods.h"

#include <math.h>

static uint64_t deviation_of_weights(const struct tree *tree, uint32_t index)
{
    const struct tree_node *node = &tree->nodes.items[index];
    if (!periods_matter(tree->type))
        return 0;

    double mean = (double)tree_weights_of(tree, index).sum / (double)node->samples;
    double variance = tree_squared_samples(tree, index) / (double)node->samples - mean * mean;
    return (uint64_t)(sqrt(MAX(variance, 0)) + 0.5);
}

/* The cost varies during a run. What rounding leaves goes to the next path, so it never adds up. */
static uint64_t whole_probes(uint64_t overhead, uint64_t cost, uint64_t *remainder)
{
    uint64_t due = overhead + *remainder;

    *remainder = due % cost;
    return due / cost;
}

static void add_figures(const struct tree *tree, uint32_t index, uint64_t cost, uint64_t *remainder,
                        struct batcher *output)
{
    const struct tree_node *node = &tree->nodes.items[index];

    if (node->samples) {
        uint64_t sample[SAMPLE_VALUES] = {
            [SAMPLE_COUNT] = node->samples,
            [SAMPLE_WEIGHT] = tree_weights_of(tree, index).sum,
            [SAMPLE_DEVIATION] = deviation_of_weights(tree, index),
        };
        batcher_add_detailed(output, EVENT_SAMPLE, NO_OFFSET, 0,
                             &(struct detail){DETAIL_SAMPLE, sample, SAMPLE_VALUES});
        return;
    }

    uint64_t values[SUMMARY_VALUES] = {
        [SUMMARY_CALLS] = node->calls,
        [SUMMARY_SELF] = node->self,
        [SUMMARY_PROBES] = cost ? whole_probes(node->overhead, cost, remainder) : 0,
        [SUMMARY_TIMED] = node->timed,
        [SUMMARY_MIN] = node->timed ? node->min : 0,
        [SUMMARY_MAX] = node->max,
    };
    batcher_add_detailed(output, EVENT_SUMMARY, 0, 0,
                         &(struct detail){DETAIL_SUMMARY, values, SUMMARY_VALUES});
}

bool summary_deliver(const struct tree *tree, struct sink *sink, struct error *error)
{
    AUTO_FREE struct batcher *output = memory_new(struct batcher);
    struct profile profile;
    bool ok = true;

    profile_compute(&profile, tree);
    for (size_t i = 0; ok && i < tree->groups.count; i++) {
        const struct tree_group *group = &tree->groups.items[i];
        uint64_t cost = tree->catalog->tracks.items[group->track].probe_cost;
        uint64_t remainder = cost / 2;

        batcher_begin(output, sink, group->track, 0);
        for (struct walk walk = walk_start(&profile, group->root); walk_next(&walk);) {
            if (walk.is_leaving) {
                batcher_add(output, EVENT_POP, 0, 0);
            } else {
                batcher_add(output, EVENT_PUSH, walk_node(&walk)->function, 0);
                add_figures(tree, walk.node, cost, &remainder, output);
            }
        }
        ok = batcher_finish(output, true, error);
    }

    profile_free(&profile);
    return ok;
}
