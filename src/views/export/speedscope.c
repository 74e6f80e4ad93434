/* speedscope's own JSON: for each thread a "sampled" profile, whose samples are call paths. */
#include "base/escape.h"
#include "config.h"
#include "views/export/stacks.h"
#include "views/render/json.h"
#include "views/render/output.h"

/* speedscope shows a name as it is, so what cannot be shown is spelt out first. */
static void put_plain(struct json *json, const char *key, const char *text)
{
    AUTO_FREE char *plain = escape_text(text, ESCAPE_PLAIN);

    json_text(json, key, plain);
}

static void put_frames(struct json *json, const struct catalog *catalog)
{
    json_open_object(json, "shared");
    json_open_array(json, "frames");
    for (uint32_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = &catalog->functions.items[i];
        struct spare_name spare;

        json_open_row(json, NULL);
        put_plain(json, "name", catalog_function_name(catalog, i, &spare));
        if (function->file)
            put_plain(json, "file", function->file);
        if (function->line)
            json_count(json, "line", function->line);
        json_close(json);
    }
    json_close(json);
    json_close(json);
}

static void put_profile(struct json *json, const struct export_job *job,
                        const struct tree_group *group)
{
    AUTO_FREE char *name = profile_group_label(job->profile, group);

    json_open_object(json, NULL);
    json_text(json, "type", "sampled");
    put_plain(json, "name", name);
    json_text(json, "unit", job->type->unit == UNIT_NANOSECONDS ? "nanoseconds" : "none");
    json_count(json, "startValue", 0);
    json_count(json, "endValue", job->profile->paths[group->root].total);

    json_open_array(json, "samples");
    for (struct stack_walk stacks = stack_walk_start(job, group->root); stack_walk_next(&stacks);) {
        if (!stacks.self)
            continue;

        json_open_tuple(json, NULL);
        vector_each(function, &stacks.functions)
            json_count(json, NULL, *function);
        json_close(json);
    }
    json_close(json);

    json_open_tuple(json, "weights");
    for (struct stack_walk stacks = stack_walk_start(job, group->root); stack_walk_next(&stacks);) {
        if (stacks.self)
            json_count(json, NULL, stacks.self);
    }
    json_close(json);
    json_close(json);
}

static bool write_speedscope(const struct export_job *job, struct error *error)
{
    struct json json;
    (void)error;

    AUTO_FREE char *title =
        text_format("%s%s", job->title,
                    diagnostics_is_complete(diagnostics_of(job->catalog)) ? "" : " (incomplete)");
    json_begin(&json, job->file);
    json_text(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(&json, "exporter", "sonde@" SONDE_VERSION);
    put_plain(&json, "name", title);
    put_frames(&json, job->catalog);

    json_open_array(&json, "profiles");
    vector_each(group, &job->profile->tree->groups) {
        if (job->profile->paths[group->root].total)
            put_profile(&json, job, group);
    }
    json_close(&json);
    json_close(&json);
    return true;
}

const struct exporter speedscope_exporter = {
    .name = "speedscope",
    .summary = "speedscope's JSON, with a profile for each thread",
    .wants_threads = true,
    .write = write_speedscope,
};
