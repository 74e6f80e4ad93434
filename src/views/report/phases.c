/* How often each phase ran, and for how long. */
#include "analysis/timeline/phases.h"
#include "views/render/table.h"
#include "views/report/report.h"

static void put_phases(struct report_section *section, const struct report_part *whole,
                       struct json *json)
{
    const struct catalog *catalog = whole->profile->catalog;
    phase_summary_list phases = phases_summarise(catalog, whole->profile->type->clock);
    (void)section;

    json_open_array(json, "phases");
    vector_each(phase, &phases) {
        json_open_row(json, NULL);
        json_text(json, "name", phase->name);
        json_text(json, "unit", unit_name(phase->unit));
        json_count(json, "count", phase->count);
        json_count(json, "start", phase->start);
        json_count(json, "end", phase->end);
        json_count(json, "total", phase->total);
        json_count(json, "min", phase->min);
        json_count(json, "median", phase->median);
        json_count(json, "max", phase->max);
        json_close(json);
    }
    json_close(json);
    vector_free(&phases);
}

static void print_phases(struct report_section *section, const struct report_part *whole,
                         const struct output *output)
{
    const struct catalog *catalog = whole->profile->catalog;
    struct table table = {0};
    (void)section;
    if (!catalog->phases.count)
        return;

    table_add_figure_column(&table, "runs");
    table_add_figure_column(&table, "elapsed");
    table_add_figure_column(&table, "min");
    table_add_figure_column(&table, "median");
    table_add_figure_column(&table, "max");
    table_add_text_column(&table, "phase");

    phase_summary_list phases = phases_summarise(catalog, whole->profile->type->clock);
    vector_each(phase, &phases) {
        enum unit unit = phase->unit;

        table_add(&table, units_count(phase->count).text);
        table_add(&table, figure_with_unit((double)phase->total, unit).text);
        table_add(&table, figure_amount((double)phase->min, unit).text);
        table_add(&table, figure_amount((double)phase->median, unit).text);
        table_add(&table, figure_amount((double)phase->max, unit).text);
        table_add(&table, phase->name);
    }
    vector_free(&phases);

    fputc('\n', output->file);
    table_finish(&table, output);
}

struct report_section *phases_section(const struct report_section_setting *setting)
{
    static struct report_section section = {.put_keys = put_phases, .print_section = print_phases};

    (void)setting;
    return &section;
}
