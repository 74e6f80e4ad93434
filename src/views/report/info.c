#include "views/report/info.h"

#include "analysis/stats/inventory.h"
#include "views/render/json_result.h"
#include "views/render/table.h"
#include "views/render/trust.h"

#define MOST_THREADS_LISTED 32
#define LABEL_FORMAT "%-12s "

static void print_event_counts(const struct info *info, const struct output *output)
{
    const struct event_counts *counts = info->counts;
    AUTO_FREE char *kinds = NULL;

    for (unsigned kind = 0; kind < EVENT_KINDS; kind++) {
        AUTO_FREE char *count =
            text_format("%s %s", units_count(counts->kinds[kind]).text, event_kind_name(kind));
        if (counts->kinds[kind])
            text_append(&kinds, ", ", count);
    }
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s%s%s", "events",
                units_count(counts->all.events).text, kinds ? ": " : "", kinds ? kinds : "");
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

    AUTO_FREE char *kinds = track_kind_names(info->choice->all_kinds);
    output_line(output, INK_PLAIN, LABEL_FORMAT "%s", "tracks", kinds);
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

void info_print(const struct info *info, const struct output *output)
{
    const struct catalog *catalog = info->catalog;

    print_overview(info, output);
    if (catalog->threads.count)
        fputc('\n', output->file);
    table_print(inventory_threads(catalog, info->counts, info->choice->type, MOST_THREADS_LISTED),
                output);
    if (catalog->threads.count > MOST_THREADS_LISTED)
        output_line(output, INK_FAINT, "and %s more; --format json lists all",
                    units_count(catalog->threads.count - MOST_THREADS_LISTED).text);

    if (catalog->modules.count)
        fputc('\n', output->file);
    table_print(inventory_modules(catalog), output);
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

    json_result(&json, "threads", inventory_threads(catalog, counts, info->choice->type, SIZE_MAX));
    json_result(&json, "tracks", inventory_tracks(catalog, counts));
    json_result(&json, "modules", inventory_modules(catalog));
    json_close(&json);
}
