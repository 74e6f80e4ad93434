#include "views/callers.h"

#include "analysis/neighbours.h"
#include "views/grid.h"
#include "views/report.h"
#include "views/trust.h"

#define NO_CALLER_NAME "[no caller]"

static void add_arc(struct grid *grid, const struct catalog *catalog, const struct row *row,
                    const struct arc *arc, const char *role)
{
    grid_add(grid, role);
    grid_add(grid, figure_amount((double)arc->total, catalog->unit).text);
    grid_add(grid, figure_share(arc->total, row->total).text);
    grid_add(grid, arc->calls ? units_count(arc->calls).text : NULL);
    if (arc->function == NO_CALLER)
        grid_add(grid, NO_CALLER_NAME);
    else
        grid_add_function(grid, catalog, arc->function, "");
}

static void print_function(const struct profile *profile, const struct row *row,
                           const struct output *output)
{
    const struct catalog *catalog = profile->catalog;
    struct neighbours neighbours = neighbours_of(profile, row->function);
    struct spare_name spare;
    struct grid grid = {0};

    output_put(output, INK_STRONG, catalog_function_name(catalog, row->function, &spare));
    fprintf(output->file, ": %s, %s of the profile\n\n",
            figure_with_unit((double)row->total, catalog->unit).text,
            figure_share(row->total, profile->total).text);

    grid_add_text_column(&grid, "");
    grid_add_figure_column(&grid, "total");
    grid_add_figure_column(&grid, "share");
    grid_add_figure_column(&grid, "calls");
    grid_add_text_column(&grid, "function");
    vector_each(arc, &neighbours.callers)
        add_arc(&grid, catalog, row, arc, "caller");
    add_arc(&grid, catalog, row, &(struct arc){row->function, row->calls, row->self}, "self");
    vector_each(arc, &neighbours.callees)
        add_arc(&grid, catalog, row, arc, "callee");

    grid_finish(&grid, output);
    neighbours_free(&neighbours);
}

void callers_print(const struct profile *profile, const row_list *rows, const struct output *output)
{
    trust_print_estimates(profile->catalog, output);
    vector_each(row, rows) {
        if (row != rows->items)
            fputc('\n', output->file);
        print_function(profile, row, output);
    }
}

static void put_arcs(struct json *json, const char *key, const struct catalog *catalog,
                     const arc_list *arcs)
{
    json_open_array(json, key);
    vector_each(arc, arcs) {
        json_open_row(json, NULL);
        if (arc->function == NO_CALLER)
            json_null(json, "name");
        else
            report_put_function(json, catalog, arc->function);
        json_count_if(json, "calls", catalog->offers & OFFERS_CALL_COUNTS, arc->calls);
        json_count(json, "total", arc->total);
        json_close(json);
    }
    json_close(json);
}

void callers_json(const struct profile *profile, const row_list *rows, const struct output *output)
{
    const struct catalog *catalog = profile->catalog;
    struct json json;

    json_begin(&json, output->file);
    trust_put_profile(&json, profile);
    json_open_array(&json, "functions");
    vector_each(row, rows) {
        struct neighbours neighbours = neighbours_of(profile, row->function);

        json_open_object(&json, NULL);
        report_put_function(&json, catalog, row->function);
        json_count_if(&json, "calls", report_knows_calls(catalog, row), row->calls);
        json_count(&json, "self", row->self);
        json_count(&json, "total", row->total);
        put_arcs(&json, "callers", catalog, &neighbours.callers);
        put_arcs(&json, "callees", catalog, &neighbours.callees);
        json_close(&json);
        neighbours_free(&neighbours);
    }
    json_close(&json);
    json_close(&json);
}
