#include "analysis/tree/forest.h"

#include "analysis/tree/adaptive.h"
#include "analysis/tree/state_tree.h"

void forest_start(struct forest *forest, const struct stream *stream, enum grouping grouping,
                  bool is_raw, struct tee *tee)
{
    const struct track_choice *choice = &stream->choice;
    const struct track_type *types[] = {choice->type, choice->adaptive.timed,
                                        choice->adaptive.counted};

    *forest = (struct forest){stream->catalog, choice};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!types[i] || forest->trees[types[i]->kind])
            continue;

        struct tree *tree = tree_create(stream->catalog, types[i], grouping, is_raw);
        forest->trees[types[i]->kind] = tree;
        tee_add(tee, &tree->sink);
    }

    if (choice->show != SHOW_CPU) {
        struct state_tree *states = forest->trees[TRACK_STATES]->states;

        states->omits_running = true;
        if (choice->show == SHOW_BOTH)
            states->sampled = catalog_find_type(stream->catalog, TRACK_SAMPLES);
    }
}

void forest_profile(const struct forest *forest, struct profile *profile)
{
    const struct track_choice *choice = forest->choice;

    if (forest->trees[TRACK_STATES])
        state_tree_finish(forest->trees[TRACK_STATES]);
    if (choice->adaptive.timed)
        adaptive_profile(profile, forest->catalog, &choice->adaptive, forest->trees[TRACK_CALLS],
                         forest->trees[TRACK_COUNTS], forest->trees[TRACK_SAMPLES]);
    else
        profile_compute(profile, forest->trees[choice->type->kind]);
    profile->choice = choice;
}

void forest_free(struct forest *forest)
{
    for (size_t kind = 0; kind < TRACK_KINDS; kind++)
        tree_free(forest->trees[kind]);
    *forest = (struct forest){0};
}
