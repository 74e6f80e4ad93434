/* Folded stacks: a path's names with semicolons between, a blank, and its self value. */
#include "base/bytes.h"
#include "base/escape.h"
#include "views/export/stacks.h"

#include <inttypes.h>

static void fold_paths(const struct export_job *job, uint32_t root)
{
    AUTO_FREE byte_buffer line = {0};
    AUTO_FREE VECTOR(size_t)
        ends = {0}; /* by depth: the length of the line up to that name's end */

    for (struct stack_walk stacks = stack_walk_start(job, root); stack_walk_next(&stacks);) {
        size_t depth = stacks.functions.count;
        struct spare_name spare;
        AUTO_FREE char *name = escape_text(
            catalog_function_name(job->catalog, *vector_last(&stacks.functions), &spare),
            ESCAPE_FOLDED);

        line.count = *vector_reach(&ends, depth - 1);
        if (depth > 1)
            vector_push(&line, ';');
        buffer_put(&line, name, strlen(name));
        *vector_reach(&ends, depth) = line.count;

        if (stacks.self) {
            fwrite(line.items, 1, line.count, job->file);
            fprintf(job->file, " %" PRIu64 "\n", stacks.self);
        }
    }
}

static bool write_folded(const struct export_job *job, struct error *error)
{
    (void)error;

    vector_each(group, &job->profile->tree->groups)
        fold_paths(job, group->root);
    return true;
}

const struct exporter folded_exporter = {
    .name = "folded",
    .summary = "one stack a line, for flamegraph.pl, inferno and speedscope",
    .write = write_folded,
};
