#include "analysis/stats/inventory.h"

/* What a thread's tracks add up to. */
struct thread_figures {
    uint64_t events;
    double probe_cost;
};

static uint64_t events_of(const struct event_counts *counts, size_t track)
{
    return track < counts->tracks.count ? counts->tracks.items[track].events : 0;
}

struct result inventory_threads(const struct catalog *catalog, const struct event_counts *counts,
                                const struct track_type *type, size_t limit)
{
    AUTO_FREE struct thread_figures *figures =
        memory_zeroed(catalog->threads.count + 1, sizeof(*figures));
    struct result result = {catalog, "* name"};

    for (size_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];

        figures[track->thread].events += events_of(counts, i);
        if (track->type == type)
            figures[track->thread].probe_cost = (double)track->probe_cost / COST_SCALE;
    }

    for (size_t i = 0; i < MIN(catalog->threads.count, limit); i++) {
        const struct thread *thread = &catalog->threads.items[i];
        double cost = figures[i].probe_cost > 0 ? figures[i].probe_cost : NAN;

        result_add_row(&result);
        result_put(&result, "pid", "process", cell_id(thread->pid));
        result_put(&result, "tid", "thread", cell_id(thread->tid));
        result_put(&result, "name", "name", cell_text(thread->name));
        result_put(&result, "events", "events", cell_count(figures[i].events));
        result_put(&result, "probe_cost", "probe cost",
                   cell_with_unit(cell_measure(cost, type->unit)));
    }
    return result;
}

struct result inventory_tracks(const struct catalog *catalog, const struct event_counts *counts)
{
    struct result result = {catalog};

    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if (track->type->capabilities & (HAS_HOST | IS_LEFT_OUT))
            continue;

        result_add_row(&result);
        result_put(&result, "kind", NULL, cell_text(track_kind_name(track->type->kind)));
        result_put(&result, "source", NULL, cell_text(track->type->source));
        result_put(&result, "clock", NULL, cell_text(unit_name(track->type->clock)));
        result_put(&result, "unit", NULL, cell_text(unit_name(track->type->unit)));
        result_put(&result, "tid", NULL, cell_id(catalog_thread_of(catalog, i)->tid));
        result_put(&result, "processor", NULL,
                   cell_if(track->is_of_processor, cell_id(track->processor)));
        result_put(&result, "events", NULL, cell_count(events_of(counts, i)));
    }
    return result;
}

struct result inventory_modules(const struct catalog *catalog)
{
    struct result result = {catalog, "* path"};

    vector_each(module, &catalog->modules) {
        result_add_row(&result);
        result_put(&result, "path", "module", cell_text(module->path));
        result_put(&result, "build_id", "build id",
                   cell_text(module->build_id.size ? build_id_hex(&module->build_id).text : NULL));
    }
    return result;
}
