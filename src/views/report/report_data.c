/* A report for programs to read. See docs/json.md. */
#include "analysis/timeline/phases.h"
#include "views/render/csv.h"
#include "views/render/json_result.h"
#include "views/render/trust.h"
#include "views/report/report_formats.h"

static void put_group(struct json *json, const struct report_part *part)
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
    json_result(json, "functions", report_query(part));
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
    json_result(&json, "functions", report_query(whole));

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
    struct report_part first = report->whole;
    (void)error;

    /* Groups take the place of the whole, which gives only the header. */
    if (report->is_grouped) {
        first.title = "";
        first.shown = 0;
    }
    csv_print(report_query(&first), true, output->file);
    vector_each(part, &report->groups)
        csv_print(report_query(part), false, output->file);
    return true;
}
