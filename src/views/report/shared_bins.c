/* Functions that got samples from a histogram's bin which also covers another function. */
#include "views/report/report.h"

struct shared_bins {
    struct report_section section;
    const struct catalog *catalog;
    VECTOR(id_list) stacks; /* by track */
    struct map samples;     /* by thread << 32 | function */
};

/* Under this thread, the sums over all of them. */
#define EVERY_THREAD UINT32_MAX

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct shared_bins *self = CONTAINER_OF(sink, struct shared_bins, section.sink);
    id_list *stack = vector_reach(&self->stacks, batch->track);
    (void)error;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);
        if (event_pushes(event->kind)) {
            vector_push(stack, event->id);
        } else if (event_pops(event->kind)) {
            stack->count--;
        } else if (event->kind == EVENT_SAMPLE && stack->count &&
                   detail_value(detail, SAMPLE_SHARED)) {
            uint64_t count = detail_value(detail, SAMPLE_COUNT);
            map_add(&self->samples,
                    (uint64_t)self->catalog->tracks.items[batch->track].thread << 32 |
                        *vector_last(stack),
                    count);
            map_add(&self->samples, (uint64_t)EVERY_THREAD << 32 | *vector_last(stack), count);
        }
    }
    return true;
}

/* A histogram knows no processes, so a process's group is the whole. */
static uint64_t shared_in(struct report_section *section, const struct report_part *part,
                          const struct row *row)
{
    uint64_t thread = part->grouping == GROUP_THREAD ? part->thread : EVERY_THREAD;
    return map_get(&CONTAINER_OF(section, struct shared_bins, section)->samples,
                   thread << 32 | row->function);
}

static void put_row(struct report_section *section, const struct report_part *part,
                    const struct row *row, struct json *json)
{
    if (shared_in(section, part, row))
        json_count(json, "shared_samples", shared_in(section, part, row));
}

static const char *remark(struct report_section *section, const struct report_part *part,
                          const struct row *row)
{
    return shared_in(section, part, row) ? "shares a bin" : NULL;
}

static void free_shared_bins(struct report_section *section)
{
    struct shared_bins *self = CONTAINER_OF(section, struct shared_bins, section);

    vector_each(stack, &self->stacks)
        vector_free(stack);
    vector_free(&self->stacks);
    map_free(&self->samples);
    free(self);
}

struct report_section *shared_bins_section(const struct report_section_setting *setting)
{
    if (!track_type_is_sampled(setting->choice->type) ||
        setting->choice->type->capabilities & HAS_TIMELINE)
        return NULL;

    struct shared_bins *self = memory_new(struct shared_bins);
    self->catalog = setting->catalog;
    self->section = (struct report_section){
        .sink.take = take_batch,
        .put_row = put_row,
        .remark = remark,
        .free = free_shared_bins,
    };
    return &self->section;
}
