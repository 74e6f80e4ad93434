#include "views/report/callers.h"

#include "analysis/tree/call_edges.h"
#include "views/render/table.h"
#include "views/render/trust.h"
#include "views/report/report.h"

/* A link, as seen from one of its ends. */
struct arc {
    uint32_t function; /* at the other end */
    uint64_t calls;
    uint64_t total;
};

typedef VECTOR(struct arc) arc_list;

struct neighbours {
    arc_list callers;
    arc_list callees;
};

static int compare_arcs(const void *left, const void *right)
{
    const struct arc *a = left;
    const struct arc *b = right;

    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

static struct neighbours neighbours_of(const call_edge_list *edges, uint32_t function)
{
    struct neighbours neighbours = {0};

    vector_each(edge, edges) {
        if (edge->callee == function)
            vector_push(&neighbours.callers,
                        (struct arc){edge->caller, edge->calls, edge->of_callee});
        if (edge->caller == function)
            vector_push(&neighbours.callees,
                        (struct arc){edge->callee, edge->calls, edge->of_caller});
    }
    vector_sort(&neighbours.callers, compare_arcs);
    vector_sort(&neighbours.callees, compare_arcs);
    return neighbours;
}

static void neighbours_free(struct neighbours *neighbours)
{
    vector_free(&neighbours->callers);
    vector_free(&neighbours->callees);
}

static void add_arc(struct table *table, const struct profile *profile, const struct row *row,
                    const struct arc *arc, const char *role)
{
    table_add(table, role);
    table_add(table, figure_amount((double)arc->total, profile->type->unit).text);
    table_add(table, figure_share(arc->total, row->total).text);
    table_add(table, arc->calls ? units_count(arc->calls).text : NULL);
    if (arc->function == NO_CALLER)
        table_add(table,
                  profile->type->capabilities & HAS_INLINING ? "[not known]" : "[no caller]");
    else
        table_add_function(table, profile->catalog, arc->function, "");
}

static void print_function(const struct profile *profile, const call_edge_list *edges,
                           const struct row *row, const struct output *output)
{
    const struct catalog *catalog = profile->catalog;
    struct neighbours neighbours = neighbours_of(edges, row->function);
    struct spare_name spare;
    struct table table = {0};

    output_put(output, INK_STRONG, catalog_function_name(catalog, row->function, &spare));
    fprintf(output->file, ": %s, %s of the profile\n\n",
            figure_with_unit((double)row->total, profile->type->unit).text,
            figure_share(row->total, profile->total).text);

    table_add_text_column(&table, "");
    table_add_figure_column(&table, "total");
    table_add_figure_column(&table, "share");
    table_add_figure_column(&table, "calls");
    table_add_text_column(&table, "function");
    vector_each(arc, &neighbours.callers)
        add_arc(&table, profile, row, arc, "caller");
    add_arc(&table, profile, row, &(struct arc){row->function, row->calls, row->self}, "self");
    vector_each(arc, &neighbours.callees)
        add_arc(&table, profile, row, arc, "callee");

    table_finish(&table, output);
    neighbours_free(&neighbours);
}

void callers_print(const struct profile *profile, const row_list *rows, const struct output *output)
{
    call_edge_list edges = call_edges_of(profile);

    trust_print_totals(profile, output);
    vector_each(row, rows) {
        if (row != rows->items)
            fputc('\n', output->file);
        print_function(profile, &edges, row, output);
    }
    vector_free(&edges);
}

static void put_arcs(struct json *json, const char *key, const struct profile *profile,
                     const arc_list *arcs)
{
    json_open_array(json, key);
    vector_each(arc, arcs) {
        json_open_row(json, NULL);
        if (arc->function == NO_CALLER)
            json_null(json, "name");
        else
            report_put_function(json, profile->catalog, arc->function);
        json_count_if(json, "calls", profile->type->capabilities & HAS_CALL_COUNTS, arc->calls);
        json_count(json, "total", arc->total);
        json_close(json);
    }
    json_close(json);
}

void callers_json(const struct profile *profile, const row_list *rows, const struct output *output)
{
    const struct catalog *catalog = profile->catalog;
    call_edge_list edges = call_edges_of(profile);
    struct json json;

    json_begin(&json, output->file);
    trust_put_profile(&json, profile);
    json_open_array(&json, "functions");
    vector_each(row, rows) {
        struct neighbours neighbours = neighbours_of(&edges, row->function);

        json_open_object(&json, NULL);
        report_put_function(&json, catalog, row->function);
        json_count_if(&json, "calls", report_knows_calls(profile->type, row), row->calls);
        json_count(&json, "self", row->self);
        json_count(&json, "total", row->total);
        put_arcs(&json, "callers", profile, &neighbours.callers);
        put_arcs(&json, "callees", profile, &neighbours.callees);
        json_close(&json);
        neighbours_free(&neighbours);
    }
    json_close(&json);
    json_close(&json);
    vector_free(&edges);
}
