/* A report for programs to read. See docs/json.md. */
#include "analysis/timeline/phases.h"
#include "os/files.h"
#include "views/render/csv.h"
#include "views/render/json_result.h"
#include "views/render/trust.h"
#include "views/report/report_formats.h"

/* Rows are asked for a page at a time, as a result takes much more room than they do. */
#define PAGE_ROWS 4096

static struct result query_page(const struct report_part *part, size_t first)
{
    struct report_part page = *part;

    page.rows.items += first;
    page.shown = MIN(part->shown - first, PAGE_ROWS);
    return report_query(&page);
}

static void put_functions(struct json *json, const struct report_part *part)
{
    json_open_array(json, "functions");
    for (size_t first = 0; first < part->shown; first += PAGE_ROWS)
        json_rows(json, query_page(part, first));
    json_close(json);
}

static void put_csv_rows(const struct report_part *part, FILE *file)
{
    for (size_t first = 0; first < part->shown; first += PAGE_ROWS)
        csv_print(query_page(part, first), false, file);
}

static void put_group(struct json *json, const struct report_part *part)
{
    json_open_object(json, NULL);
    if (part->phase) {
        json_text(json, "name", part->phase);
    } else if (part->is_module) {
        json_text(json, "name", part->module_path ? path_base(part->module_path) : NULL);
        json_text(json, "path", part->module_path);
        json_count(json, "inclusive", part->inclusive);
    } else {
        const struct thread *thread = &part->profile->catalog->threads.items[part->thread];
        json_text(json, "name", thread->name);
        json_count(json, "pid", thread->pid);
        json_count_if(json, "tid", part->grouping == GROUP_THREAD, thread->tid);
    }
    json_count(json, "total", part->total);
    put_functions(json, part);
    json_close(json);
}

bool report_json(const struct report *report, const struct output *output, struct error *error)
{
    const struct report_part *whole = &report->whole;
    const struct profile *profile = whole->profile;
    struct json json;
    (void)error;

    json_begin(&json, output->file);
    trust_put_profile(&json, profile);
    json_result(&json, "phases", phases_query(profile->catalog, profile->type->clock));
    if (profile->choice->shown_kinds & TRACK_BIT(TRACK_INTERRUPTS))
        json_result(&json, "interrupts", interrupts_query(&whole->supplements->interrupts));
    put_functions(&json, whole);

    if (report->is_grouped) {
        json_open_array(&json, "groups");
        vector_each(part, &report->groups)
            put_group(&json, part);
        json_close(&json);
    }
    json_close(&json);
    return true;
}

bool report_csv(const struct report *report, const struct output *output, struct error *error)
{
    struct report_part header = report->whole;
    (void)error;

    header.shown = 0;
    header.title = report->is_grouped ? "" : NULL;
    csv_print(report_query(&header), true, output->file);
    if (!report->is_grouped)
        put_csv_rows(&report->whole, output->file);
    vector_each(part, &report->groups)
        put_csv_rows(part, output->file);
    return true;
}
