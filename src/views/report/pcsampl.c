/* The table of itm-tools' pcsampl, for scripts that read it. */
#include "base/string_map.h"
#include "model/interrupt.h"
#include "views/report/report.h"

#include <inttypes.h>

struct pcsampl_line {
    char *name;
    uint64_t self;
};

typedef VECTOR(struct pcsampl_line) line_list;

static int compare_lines(const void *left, const void *right)
{
    const struct pcsampl_line *a = left;
    const struct pcsampl_line *b = right;

    return a->self != b->self ? COMPARE(b->self, a->self) : strcmp(a->name, b->name);
}

/* That tool knows nothing of inlining, and adds up functions of one name. */
static line_list gather_lines(const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    const struct tree_node *nodes = profile->tree->nodes.items;
    struct string_map indexes = {0}; /* from a name to 1 + its line */
    line_list lines = {0};

    vector_push(&lines, (struct pcsampl_line){text_copy("*SLEEP*")});
    *string_map_at(&indexes, SLEEP_LABEL) = 1;
    for (size_t i = 0; i < profile->tree->nodes.count; i++) {
        const struct tree_node *node = &nodes[i];
        if (!profile->paths[i].self)
            continue;
        while (catalog->functions.items[node->function].is_inlined &&
               nodes[node->parent].parent != NO_NODE)
            node = &nodes[node->parent];

        struct spare_name spare;
        const char *name = catalog_function_name(catalog, node->function, &spare);
        uint64_t *known = string_map_at(&indexes, name);
        if (!*known)
            *known = 1 + vector_push(&lines, (struct pcsampl_line){text_copy(name)});
        lines.items[*known - 1].self += profile->paths[i].self;
    }

    string_map_free(&indexes);
    qsort(lines.items + 1, lines.count - 1, sizeof(*lines.items), compare_lines);
    return lines;
}

bool report_pcsampl(const struct report *report, const struct output *output, struct error *error)
{
    const struct profile *profile = report->whole.profile;

    if (!track_type_is_sampled(profile->type)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "pcsampl's table is of samples, and this profile has none");
        return error_advise(error, "use --format table, json or csv");
    }
    if (report->is_grouped) {
        error_set(error, ERROR_USAGE, "pcsampl's table has no groups");
        return error_advise(error, "leave out --by; --phase and --thread pick one");
    }

    line_list lines = gather_lines(profile);
    fputs("    % FUNCTION\n", output->file);
    for (size_t i = 0; i < lines.count; i++) {
        double share = (double)lines.items[i].self / (double)MAX(profile->total, 1);
        if (!report->limit || i <= report->limit)
            output_line(output, INK_PLAIN, "%5.2f %s", 100 * share, lines.items[i].name);
        free(lines.items[i].name);
    }
    fprintf(output->file, "-----\n 100%% %" PRIu64 " samples\n", profile->samples);
    vector_free(&lines);
    return true;
}
