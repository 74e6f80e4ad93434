#include "views/report/info.h"

#include "base/bytes.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#include <inttypes.h>

#define MOST_THREADS_LISTED 32
#define LABEL_FORMAT "%-12s "

/* What a thread's tracks add up to. */
struct thread_figures {
    uint64_t events;
    uint32_t probe_cost; /* of the track whose figures would be shown */
};

static uint64_t events_of(const struct info *info, size_t track)
{
    return track < info->counts->tracks.count ? info->counts->tracks.items[track].events : 0;
}

/* By thread, for the caller to free. */
static struct thread_figures *sum_threads(const struct info *info)
{
    const struct catalog *catalog = info->catalog;
    struct thread_figures *threads = memory_zeroed(catalog->threads.count + 1, sizeof(*threads));

    for (size_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];

        threads[track->thread].events += events_of(info, i);
        if (track->type == info->choice->type)
            threads[track->thread].probe_cost = track->probe_cost;
    }
    return threads;
}

static void print_event_counts(const struct info *info, const struct output *output)
{
    const struct event_counts *counts = info->counts;
    char *kinds = NULL;

    for (unsigned kind = 0; kind < EVENT_KINDS; kind++) {
        char *count =
            text_format("%s %s", units_count(counts->kinds[kind]).text, event_kind_name(kind));
        if (counts->kinds[kind])
            text_append(&kinds, ", ", count);
        free(count);
    }
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s%s%s", "events",
                units_count(counts->all.events).text, kinds ? ": " : "", kinds ? kinds : "");
    free(kinds);
}

static void print_overview(const struct info *info, const struct output *output)
{
    const struct catalog *catalog = info->catalog;
    const struct presence *all = &info->counts->all;
    struct gap gaps = diagnostics_all_gaps(diagnostics_of(catalog));

    output_line(output, INK_PLAIN, LABEL_FORMAT "%s (%s)", "file", info->path, info->format);
    fprintf(output->file, LABEL_FORMAT "%s", "size", units_size(info->size).text);
    if (all->events)
        fprintf(output->file, ", %.2f bytes an event", (double)info->size / (double)all->events);
    fputc('\n', output->file);

    output_line(output, INK_PLAIN, LABEL_FORMAT "%s", "source", info->choice->type->source);
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s", "unit", unit_name(info->choice->type->unit));

    char *kinds = track_kind_names(info->choice->all_kinds);
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s", "tracks", kinds);
    free(kinds);
    vector_each(entry, &metadata_of(catalog)->entries)
        output_line(output, INK_PLAIN, LABEL_FORMAT "%s", entry->code, entry->text);
    if (info->choice->type->capabilities & HAS_TIMELINE)
        output_line(
            output, INK_PLAIN, LABEL_FORMAT "%s", "duration",
            figure_with_unit((double)(all->last - all->first), info->choice->type->clock).text);

    print_event_counts(info, output);
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s", "functions",
                units_count(catalog->functions.count).text);
    if (diagnostics_is_complete(diagnostics_of(catalog)))
        output_line(output, INK_PLAIN, LABEL_FORMAT "yes", "complete");
    else
        output_line(output, INK_ALARM, LABEL_FORMAT "no: %s%s gap%s", "complete",
                    diagnostics_of(catalog)->is_cut ? "cut short, " : "",
                    units_count(gaps.count).text, units_plural(gaps.count));
}

static void add_number(struct table *table, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, number);
    table_add(table, text);
}

static void print_threads(const struct info *info, const struct output *output)
{
    const struct catalog *catalog = info->catalog;
    size_t shown = MIN(catalog->threads.count, MOST_THREADS_LISTED);
    struct thread_figures *figures = sum_threads(info);
    struct table table = {0};

    table_add_figure_column(&table, "process");
    table_add_figure_column(&table, "thread");
    table_add_figure_column(&table, "events");
    table_add_figure_column(&table, "probe cost");
    table_add_text_column(&table, "name");
    for (size_t i = 0; i < shown; i++) {
        const struct thread *thread = &catalog->threads.items[i];
        double cost = (double)figures[i].probe_cost / COST_SCALE;

        add_number(&table, thread->pid);
        add_number(&table, thread->tid);
        table_add(&table, units_count(figures[i].events).text);
        table_add(&table, figures[i].probe_cost
                              ? figure_with_unit(cost, info->choice->type->unit).text
                              : NULL);
        table_add(&table, thread->name);
    }

    free(figures);

    fputc('\n', output->file);
    table_finish(&table, output);
    if (shown < catalog->threads.count)
        output_line(output, INK_FAINT, "and %s more; --format json lists all",
                    units_count(catalog->threads.count - shown).text);
}

static void print_modules(const struct catalog *catalog, const struct output *output)
{
    struct table table = {0};

    table_add_text_column(&table, "build id");
    table_add_text_column(&table, "module");
    vector_each(module, &catalog->modules) {
        struct build_id_hex build_id = build_id_hex(&module->build_id);
        table_add(&table, module->build_id.size ? build_id.text : NULL);
        table_add(&table, module->path);
    }
    fputc('\n', output->file);
    table_finish(&table, output);
}

void info_print(const struct info *info, const struct output *output)
{
    print_overview(info, output);
    if (info->catalog->threads.count)
        print_threads(info, output);
    if (info->catalog->modules.count)
        print_modules(info->catalog, output);
}

static void put_threads(struct json *json, const struct info *info)
{
    struct thread_figures *figures = sum_threads(info);

    json_open_array(json, "threads");
    for (size_t i = 0; i < info->catalog->threads.count; i++) {
        const struct thread *thread = &info->catalog->threads.items[i];

        json_open_row(json, NULL);
        json_count(json, "pid", thread->pid);
        json_count(json, "tid", thread->tid);
        json_text(json, "name", thread->name);
        json_count(json, "events", figures[i].events);
        if (figures[i].probe_cost)
            json_number(json, "probe_cost", (double)figures[i].probe_cost / COST_SCALE);
        else
            json_null(json, "probe_cost");
        json_close(json);
    }
    json_close(json);
    free(figures);
}

static void put_tracks(struct json *json, const struct info *info)
{
    json_open_array(json, "tracks");
    for (uint32_t i = 0; i < info->catalog->tracks.count; i++) {
        const struct track *track = &info->catalog->tracks.items[i];

        json_open_row(json, NULL);
        json_text(json, "kind", track_kind_name(track->type->kind));
        json_text(json, "source", track->type->source);
        json_text(json, "clock", unit_name(track->type->clock));
        json_text(json, "unit", unit_name(track->type->unit));
        json_count(json, "tid", catalog_thread_of(info->catalog, i)->tid);
        json_count_if(json, "processor", track->is_of_processor, track->processor);
        json_count(json, "events", events_of(info, i));
        json_close(json);
    }
    json_close(json);
}

static void put_modules(struct json *json, const struct catalog *catalog)
{
    json_open_array(json, "modules");
    vector_each(module, &catalog->modules) {
        struct build_id_hex build_id = build_id_hex(&module->build_id);

        json_open_row(json, NULL);
        json_text(json, "path", module->path);
        json_text(json, "build_id", module->build_id.size ? build_id.text : NULL);
        json_close(json);
    }
    json_close(json);
}

void info_json(const struct info *info, const struct output *output)
{
    const struct catalog *catalog = info->catalog;
    const struct event_counts *counts = info->counts;
    struct json json;

    json_begin(&json, output->file);
    json_text(&json, "format", info->format);
    json_count(&json, "size", info->size);
    trust_put_catalog(&json, catalog, info->choice);
    json_count_if(&json, "duration", info->choice->type->capabilities & HAS_TIMELINE,
                  counts->all.last - counts->all.first);
    json_count(&json, "events", counts->all.events);

    json_open_row(&json, "event_kinds");
    for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
        json_count(&json, event_kind_name(kind), counts->kinds[kind]);
    json_close(&json);

    trust_put_metadata(&json, metadata_of(catalog));

    put_threads(&json, info);
    put_tracks(&json, info);
    put_modules(&json, catalog);
    json_close(&json);
}
