/* See docs/json.md. */
#include "views/render/trust.h"
#include "views/report/report.h"

#include <inttypes.h>

void report_put_function(struct json *json, const struct catalog *catalog, uint32_t function)
{
    const struct function *entry = &catalog->functions.items[function];
    struct spare_name spare;
    char address[24];

    snprintf(address, sizeof(address), "0x%" PRIx64, entry->address);
    json_text(json, "name", catalog_function_name(catalog, function, &spare));
    json_text(json, "module", catalog_module_name(catalog, function));
    json_text(json, "file", entry->file);
    json_count_if(json, "line", entry->line, entry->line);
    json_text(json, "address", entry->address || !entry->name ? address : NULL);
    if (entry->name)
        json_flag(json, "inferred", entry->is_inferred);
    else
        json_null(json, "inferred");
    if (entry->is_inlined)
        json_flag(json, "inlined", true);
}

static void put_row(struct json *json, const struct report_part *part, const struct row *row)
{
    const struct catalog *catalog = part->profile->catalog;
    struct interval interval;

    json_open_row(json, NULL);
    report_put_function(json, catalog, row->function);
    json_count_if(json, "calls", report_knows_calls(part->profile->type, row), row->calls);
    json_count(json, "self", row->self);
    json_count(json, "total", row->total);
    if (row->timed)
        json_number(json, "mean", row_mean(row));
    else
        json_null(json, "mean");
    json_count_if(json, "min", row->timed, row->min);
    json_count_if(json, "max", row->timed, row->max);

    if (report_interval(part, row, &interval)) {
        json_count(json, "samples", row->samples);
        json_interval(json, "interval", interval.low, interval.high);
    } else {
        json_null(json, "interval");
    }

    vector_each(section, part->sections) {
        if ((*section)->put_row)
            (*section)->put_row(*section, part, row, json);
    }
    json_close(json);
}

static void put_rows(struct json *json, const struct report *report, const struct report_part *part)
{
    json_open_array(json, "functions");
    for (size_t i = 0; i < report_shown(report, part); i++)
        put_row(json, part, &part->rows.items[i]);
    json_close(json);
}

static void put_group(struct json *json, const struct report *report,
                      const struct report_part *part)
{
    json_open_object(json, NULL);
    if (part->phase) {
        json_text(json, "name", part->phase);
    } else {
        const struct thread *thread = &part->profile->catalog->threads.items[part->thread];
        json_text(json, "name", thread->name);
        json_count(json, "pid", thread->pid);
        json_count_if(json, "tid", part->grouping == GROUP_THREAD, thread->tid);
    }
    json_count(json, "total", part->total);
    put_rows(json, report, part);
    json_close(json);
}

bool report_json(const struct report *report, const struct output *output, struct error *error)
{
    const struct report_part *whole = &report->whole;
    struct json json;
    (void)error;

    json_begin(&json, output->file);
    trust_put_profile(&json, whole->profile);
    vector_each(section, whole->sections) {
        if ((*section)->put_keys)
            (*section)->put_keys(*section, whole, &json);
    }
    put_rows(&json, report, whole);

    if (report->is_grouped) {
        json_open_array(&json, "groups");
        vector_each(part, &report->groups)
            put_group(&json, report, part);
        json_close(&json);
    }
    json_close(&json);
    return true;
}
