#include "analysis/summary.h"

#include "analysis/profile.h"
#include "recording/batcher.h"

static void add_figures(const struct tree_node *node, uint64_t cost, struct batcher *output)
{
    if (node->samples) {
        uint64_t sample[SAMPLE_VALUES] = {
            [SAMPLE_COUNT] = node->samples, [SAMPLE_WEIGHT] = node->weight};
        batcher_add_detailed(output, EVENT_SAMPLE, NO_OFFSET, 0,
                             &(struct detail){.values = sample, .value_count = SAMPLE_VALUES});
        return;
    }

    uint64_t values[SUMMARY_VALUES] = {
        [SUMMARY_CALLS] = node->calls,
        [SUMMARY_SELF] = node->self,
        [SUMMARY_PROBES] = cost ? (node->overhead + cost / 2) / cost : 0,
        [SUMMARY_TIMED] = node->timed,
        [SUMMARY_MIN] = node->timed ? node->min : 0,
        [SUMMARY_MAX] = node->max,
    };
    batcher_add_detailed(output, EVENT_SUMMARY, 0, 0,
                         &(struct detail){.values = values, .value_count = SUMMARY_VALUES});
}

bool summary_deliver(const struct tree *tree, struct sink *sink, struct error *error)
{
    struct batcher *output = memory_new(struct batcher);
    struct profile profile;
    bool ok = true;

    profile_compute(&profile, tree);
    for (size_t i = 0; ok && i < tree->groups.count; i++) {
        const struct tree_group *group = &tree->groups.items[i];
        uint64_t cost = tree->catalog->threads.items[group->thread].probe_cost;

        batcher_begin(output, sink, group->thread, 0);
        for (struct walk walk = walk_start(&profile, group->root); walk_next(&walk);) {
            if (walk.is_leaving) {
                batcher_add(output, EVENT_SUSPEND, 0, 0);
            } else {
                batcher_add(output, EVENT_RESUME, walk_node(&walk)->function, 0);
                add_figures(walk_node(&walk), cost, output);
            }
        }
        ok = batcher_finish(output, true, error);
    }

    profile_free(&profile);
    free(output);
    return ok;
}
