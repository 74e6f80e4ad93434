/* The call graph for Graphviz, kept to a size that it can lay out and people can read. */
#include "analysis/tree/call_edges.h"
#include "analysis/tree/flat.h"
#include "base/escape.h"
#include "views/export/export.h"
#include "views/render/output.h"

#include <inttypes.h>
#include <math.h>

#define MOST_NODES 80
#define MOST_EDGES 240
#define LONGEST_LABEL 80

static double share_of(const struct export_job *job, uint64_t value)
{
    return (double)value / (double)MAX(job->profile->total, 1);
}

static void put_figure(const struct export_job *job, const char *title, uint64_t value)
{
    fprintf(job->file, "%s%s (%s)", title, figure_with_unit((double)value, job->type->unit).text,
            figure_share(value, job->profile->total).text);
}

static void put_node(const struct export_job *job, const struct row *row)
{
    struct spare_name spare;
    AUTO_FREE char *name =
        escape_text(catalog_function_name(job->catalog, row->function, &spare), ESCAPE_PLAIN);
    bool is_cut = escape_width(name) > LONGEST_LABEL;
    double heat = sqrt(share_of(job, row->self));

    escape_shorten(name, LONGEST_LABEL);
    fprintf(job->file, "  f%" PRIu32 " [label=\"", row->function);
    escape_put(job->file, name, ESCAPE_DOT);
    fputs(is_cut ? "…" : "", job->file);
    put_figure(job, "\\nself ", row->self);
    put_figure(job, "\\ntotal ", row->total);
    if (job->profile->is_adaptive && row->knows_calls)
        fprintf(job->file, "\\n%s call%s%s", units_count(row->calls).text, units_plural(row->calls),
                row->is_counted ? ", counted only" : "");
    fprintf(job->file,
            "\", fillcolor=\"0.07 %.3f 1\", fontsize=%.0f, self=%" PRIu64 ", total=%" PRIu64 "];\n",
            0.04 + 0.7 * heat, 10 + 12 * heat, row->self, row->total);
}

static void put_edge(const struct export_job *job, const struct call_edge *edge)
{
    fprintf(job->file, "  f%" PRIu32 " -> f%" PRIu32 " [label=\"", edge->caller, edge->callee);
    if (edge->caller != edge->callee)
        put_figure(job, " ", call_edge_weight(edge));
    if (edge->calls)
        fprintf(job->file, "\\n %s call%s", units_count(edge->calls).text,
                units_plural(edge->calls));
    fprintf(job->file, "\", penwidth=%.2f];\n", 0.7 + 4 * share_of(job, call_edge_weight(edge)));
}

/* Returns how many there was no room for. */
static size_t put_edges(const struct export_job *job, const struct map *drawn)
{
    AUTO_FREE call_edge_list edges = call_edges_of(job->profile);
    size_t count = 0;

    vector_each(edge, &edges) {
        if (map_get(drawn, edge->caller) && map_get(drawn, edge->callee) && count++ < MOST_EDGES)
            put_edge(job, edge);
    }
    return count - MIN(count, MOST_EDGES);
}

static void put_caption(const struct export_job *job, size_t edges_left_out)
{
    text_list notes = export_notes(job);

    if (edges_left_out)
        vector_push(&notes, text_format("The lightest %zu arrows are left out.", edges_left_out));
    fputs("  label=\"", job->file);
    escape_put(job->file, job->title, ESCAPE_DOT);
    put_figure(job, ": ", job->profile->total);
    vector_each(note, &notes) {
        fputs("\\l", job->file);
        escape_put(job->file, *note, ESCAPE_DOT);
    }
    fputs("\\l\";\n", job->file);
    text_list_free(&notes);
}

static bool write_dot(const struct export_job *job, struct error *error)
{
    (void)error;

    AUTO_FREE row_list rows = flat_rows(job->profile, NO_NODE);
    AUTO_FREE struct map drawn = {0};
    uint64_t rest = job->profile->total;

    fputs("digraph profile {\n"
          "  graph [fontname=\"sans-serif\", labelloc=t, labeljust=l];\n"
          "  node [fontname=\"sans-serif\", shape=box, style=\"filled,rounded\"];\n"
          "  edge [fontname=\"sans-serif\", fontsize=9, color=\"#666666\"];\n",
          job->file);
    flat_sort(&rows, ORDER_TOTAL, job->catalog);
    for (size_t i = 0; i < MIN(rows.count, MOST_NODES); i++) {
        put_node(job, &rows.items[i]);
        map_put(&drawn, rows.items[i].function, 1);
        rest -= rows.items[i].self;
    }
    if (rows.count > MOST_NODES) {
        fprintf(job->file, "  rest [label=\"%s more", units_count(rows.count - MOST_NODES).text);
        put_figure(job, "\\nself ", rest);
        fprintf(job->file, "\", style=dashed, self=%" PRIu64 "];\n", rest);
    }

    put_caption(job, put_edges(job, &drawn));
    fputs("}\n", job->file);
    return true;
}

const struct exporter dot_exporter = {
    .name = "dot",
    .summary = "the call graph, for Graphviz",
    .write = write_dot,
};
