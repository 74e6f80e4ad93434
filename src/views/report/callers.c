#include "views/report/callers.h"

#include "analysis/tree/callers.h"
#include "views/render/json_result.h"
#include "views/render/table.h"
#include "views/render/trust.h"

void callers_print(const struct profile *profile, const row_list *rows, const struct output *output)
{
    AUTO_FREE call_edge_list edges = call_edges_of(profile);

    trust_print_paths(profile, output);
    vector_each(row, rows) {
        struct spare_name spare;
        if (row != rows->items)
            fputc('\n', output->file);

        output_put(output, INK_STRONG,
                   catalog_function_name(profile->catalog, row->function, &spare));
        fprintf(output->file, ": %s, %s of the profile%s\n\n",
                figure_with_unit((double)row->total, profile->type->unit).text,
                figure_share(row->total, profile->total).text,
                row->is_counted ? "; counted only" : "");
        table_print(callers_query(profile, &edges, row, ROLE_CALLER | ROLE_SELF | ROLE_CALLEE),
                    output);
    }
}

void callers_json(const struct profile *profile, const row_list *rows, const struct output *output)
{
    const struct catalog *catalog = profile->catalog;
    AUTO_FREE call_edge_list edges = call_edges_of(profile);
    struct json json;

    json_begin(&json, output->file);
    trust_put_profile(&json, profile);
    json_open_array(&json, "functions");
    vector_each(row, rows) {
        json_open_object(&json, NULL);
        json_function(&json, catalog, row->function);
        json_count_if(&json, "calls", row->knows_calls, row->calls);
        json_count(&json, "self", row->self);
        json_count(&json, "total", row->total);
        if (profile->is_adaptive)
            json_flag(&json, "counted_only", row->is_counted);
        json_result(&json, "callers", callers_query(profile, &edges, row, ROLE_CALLER));
        json_result(&json, "callees", callers_query(profile, &edges, row, ROLE_CALLEE));
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
}
