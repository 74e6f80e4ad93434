#include "analysis/timeline/phase_profiles.h"

#include "analysis/tree/forest.h"
#include "base/string_map.h"
#include "model/stage.h"

struct phase_profile {
    struct tee tee;
    struct forest forest;
    struct supplements supplements;
    struct profile profile;
};

struct phase_profiles {
    struct stage stage;
    struct image_cache *images;
    bool is_raw;
    bool wants_durations;

    VECTOR(struct phase_profile *) phases;
    struct string_map indexes; /* from a name to 1 + its phase */
};

static struct phase_profile *reach_phase(struct phase_profiles *profiles, const char *name)
{
    const struct stream *stream = &profiles->stage.stream;
    uint64_t *index = string_map_at(&profiles->indexes, name);
    if (*index)
        return profiles->phases.items[*index - 1];

    struct phase_profile *phase = memory_new(struct phase_profile);
    supplements_start(&phase->supplements, stream, profiles->images, profiles->is_raw);
    if (profiles->wants_durations)
        durations_start(&phase->supplements.durations, stream, profiles->is_raw);
    tee_start(&phase->tee);
    forest_start(&phase->forest, stream, GROUP_NOTHING, profiles->is_raw, &phase->tee);
    supplements_join(&phase->supplements, &phase->tee);
    *index = 1 + vector_push(&profiles->phases, phase);
    return phase;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct phase_profiles *profiles = CONTAINER_OF(sink, struct phase_profiles, stage.sink);
    struct sink *output =
        batch->phase ? &reach_phase(profiles, batch->phase)->tee.sink : profiles->stage.output;
    bool ok = output->take(output, batch, error);

    /* A merge ends a track just once, before the next file takes it over. */
    if (batch->ends_track && !batch->phase) {
        struct batch end = *batch;
        end.count = 0;
        vector_each(phase, &profiles->phases)
            ok = ok && (*phase)->tee.sink.take(&(*phase)->tee.sink, &end, error);
    }
    return ok;
}

static void free_profiles(struct stage *stage)
{
    struct phase_profiles *profiles = CONTAINER_OF(stage, struct phase_profiles, stage);

    vector_each(phase, &profiles->phases) {
        supplements_free(&(*phase)->supplements);
        profile_free(&(*phase)->profile);
        forest_free(&(*phase)->forest);
        tee_free(&(*phase)->tee);
        free(*phase);
    }
    vector_free(&profiles->phases);
    string_map_free(&profiles->indexes);
    free(profiles);
}

struct phase_profiles *phase_profiles_open(struct stream **stream, struct image_cache *images,
                                           bool is_raw, bool wants_durations)
{
    struct phase_profiles *profiles = memory_new(struct phase_profiles);

    profiles->images = images;
    profiles->is_raw = is_raw;
    profiles->wants_durations = wants_durations;
    profiles->stage.sink.take = take_batch;
    profiles->stage.free = free_profiles;
    *stream = stage_wrap(&profiles->stage, *stream);
    return profiles;
}

void phase_profiles_report(struct phase_profiles *profiles, const char *name, struct report *report)
{
    struct phase_profile *phase = reach_phase(profiles, name);

    forest_profile(&phase->forest, &phase->profile);
    supplements_finish(&phase->supplements, &phase->profile);
    report_add_phase(report, name, &phase->profile, &phase->supplements);
}
