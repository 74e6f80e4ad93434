/* Folded stacks: a path's names with semicolons between, a blank, and its self value. */
#include "base/bytes.h"
#include "base/escape.h"
#include "base/units.h"
#include "views/export.h"

#include <inttypes.h>

/* Each line repeats its whole stack, so the output grows with the square of the depth. */
#define DEEPEST_STACK 2048

struct folder {
    const struct export_job *job;
    byte_buffer line;
    VECTOR(size_t) lengths; /* of the line before each name in it */
};

static void push_name(struct folder *folder, uint32_t function)
{
    struct spare_name spare;
    char *name =
        escape_text(catalog_function_name(folder->job->catalog, function, &spare), ESCAPE_FOLDED);

    vector_push(&folder->lengths, folder->line.count);
    if (folder->lengths.count > 1)
        vector_push(&folder->line, ';');
    buffer_put(&folder->line, name, strlen(name));
    free(name);
}

static void fold_paths(struct folder *folder, uint32_t root)
{
    const struct export_job *job = folder->job;

    for (struct walk walk = walk_start(job->profile, root); walk_next(&walk);) {
        const struct path *path = walk_path(&walk);
        if (!walk.is_leaving) {
            bool is_cut = walk.depth == DEEPEST_STACK && path->first_child != NO_NODE;
            uint64_t value = is_cut ? path->total : path->self;

            push_name(folder, walk_node(&walk)->function);
            if (value) {
                fwrite(folder->line.items, 1, folder->line.count, job->file);
                fprintf(job->file, " %" PRIu64 "\n", value);
            }
            if (is_cut)
                catalog_warn(job->catalog,
                             "frames deeper than %s count towards the one at that depth",
                             units_count(DEEPEST_STACK).text);
            walk.is_leaving = is_cut;
        }
        if (walk.is_leaving)
            folder->line.count = folder->lengths.items[--folder->lengths.count];
    }
}

static bool write_folded(const struct export_job *job, struct sink *listener, struct error *error)
{
    struct folder folder = {.job = job};
    (void)listener;
    (void)error;
    if (!job->profile)
        return false;

    vector_each(group, &job->profile->tree->groups)
        fold_paths(&folder, group->root);
    vector_free(&folder.line);
    vector_free(&folder.lengths);
    return true;
}

const struct exporter folded_exporter = {
    .name = "folded",
    .summary = "one stack a line, for flamegraph.pl, inferno and speedscope",
    .write = write_folded,
};
