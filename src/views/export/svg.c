/* A flame graph of all threads together. */
#include "views/export/export.h"
#include "views/export/flame.h"

static bool write_svg(const struct export_job *job, struct error *error)
{
    (void)error;

    struct flame flame = {job->title, job->type->unit, job->profile->total};
    text_list notes = export_notes(job);
    vector_each(note, &notes)
        flame_note(&flame, *note);
    text_list_free(&notes);

    vector_each(group, &job->profile->tree->groups) {
        for (struct walk walk = walk_start(job->profile, group->root); walk_next(&walk);) {
            if (walk.is_leaving)
                continue;

            struct spare_name spare;
            const char *module = catalog_module_name(job->catalog, walk_node(&walk)->function);
            struct flame_frame frame = {
                .depth = walk.depth,
                .name = catalog_function_name(job->catalog, walk_node(&walk)->function, &spare),
                .value = walk_path(&walk)->total,
                .is_wait = module && strcmp(module, WAIT_MODULE) == 0,
            };
            walk.is_leaving = !flame_add(&flame, &frame);
        }
    }
    flame_finish(&flame, job->file);
    return true;
}

const struct exporter svg_exporter = {
    .name = "svg",
    .summary = "a flame graph, as a picture",
    .write = write_svg,
};
