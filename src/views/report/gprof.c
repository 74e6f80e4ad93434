/* The flat profile and the call graph, in the layout of `gprof -b`, which gprof2dot parses. */
#include "analysis/tree/call_graph.h"
#include "base/escape.h"
#include "views/report/report_formats.h"

#include <inttypes.h>

#define SEPARATOR "-----------------------------------------------\n"
#define INDEX_COLUMNS 3
#define INDEX_NAME_WIDTH 21

/* A block of the call graph: a function, or a cycle as a whole. */
struct gprof_entry {
    const struct graph_figures *figures;
    char *name;  /* escaped; null for a cycle */
    uint32_t id; /* of the function, or of the component */
};

struct gprof_report {
    FILE *file;
    const struct catalog *catalog;
    const struct track_type *type;
    bool is_adaptive;
    struct call_graph graph;
    double total;
    double scale; /* from the profile's unit to what is printed */
    const char *unit;

    VECTOR(struct gprof_entry) entries;
    uint32_t *indexes; /* by function: 1 + its entry */
    uint32_t *cycles;  /* by component: its number, or 0 */
    id_list sorted;
};

static double total_of(const struct graph_figures *figures)
{
    return figures->self + figures->children;
}

static double percent(const struct gprof_report *gprof, double amount)
{
    return gprof->total > 0 ? 100 * amount / gprof->total : 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct gprof_entry *a = left;
    const struct gprof_entry *b = right;
    int order = COMPARE(total_of(b->figures), total_of(a->figures));
    if (order)
        return order;
    if (!a->name || !b->name)
        return a->name || b->name ? COMPARE(!b->name, !a->name) : COMPARE(a->id, b->id);

    order = COMPARE(*a->name == '_', *b->name == '_');
    order = order ? order : COMPARE(b->figures->calls, a->figures->calls);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->id, b->id);
}

static void make_entries(struct gprof_report *gprof, const row_list *rows)
{
    const struct graph *graph = &gprof->graph.graph;
    uint32_t cycles = 0;

    vector_each(row, rows) {
        struct spare_name spare;
        char *name =
            escape_text(catalog_function_name(gprof->catalog, row->function, &spare), ESCAPE_PLAIN);
        vector_push(&gprof->entries, (struct gprof_entry){&gprof->graph.functions[row->function],
                                                          name, row->function});
    }
    for (uint32_t i = 0; i < graph->component_count; i++) {
        if (grouped_count(&graph->members, i) > 1)
            vector_push(&gprof->entries,
                        (struct gprof_entry){&gprof->graph.components[i], NULL, i});
    }
    vector_sort(&gprof->entries, compare_entries);

    gprof->indexes = memory_zeroed(graph->vertex_count + 1, sizeof(uint32_t));
    gprof->cycles = memory_zeroed(graph->vertex_count + 1, sizeof(uint32_t));
    for (uint32_t i = 0; i < gprof->entries.count; i++) {
        const struct gprof_entry *entry = &gprof->entries.items[i];
        if (entry->name)
            gprof->indexes[entry->id] = i + 1;
        else
            gprof->cycles[entry->id] = ++cycles;
    }
}

static void sort_by(struct gprof_report *gprof, int (*compare)(const void *, const void *, void *))
{
    if (gprof->sorted.count > 1)
        qsort_r(gprof->sorted.items, gprof->sorted.count, sizeof(uint32_t), compare, gprof);
}

static const struct gprof_entry *entry_at(const struct gprof_report *gprof, const void *index)
{
    return &gprof->entries.items[*(const uint32_t *)index];
}

static int compare_flat(const void *left, const void *right, void *context)
{
    const struct gprof_entry *a = entry_at(context, left);
    const struct gprof_entry *b = entry_at(context, right);
    int order = COMPARE(b->figures->self, a->figures->self);

    order = order ? order : COMPARE(b->figures->calls, a->figures->calls);
    return order ? order : strcmp(a->name, b->name);
}

static bool has_calls(const struct gprof_report *gprof)
{
    return gprof->type->capabilities & HAS_CALL_COUNTS;
}

/* Picks the multiple in which the dearest call has one to three digits. */
static double print_flat_heading(const struct gprof_report *gprof)
{
    static const char prefixes[] = "TGMK munpfa";
    double dearest = 0;
    double factor = 1e-12;
    size_t prefix = 0;

    vector_each(entry, &gprof->entries) {
        if (entry->name && entry->figures->calls && has_calls(gprof))
            dearest = MAX(dearest, total_of(entry->figures) / (double)entry->figures->calls);
    }
    for (; dearest > 0 && dearest * gprof->scale * factor < 1 && prefixes[prefix + 1]; prefix++)
        factor *= 1000;

    char per_call[] = {prefixes[prefix], gprof->unit[0], '/', 'c', 'a', 'l', 'l', '\0'};
    fprintf(gprof->file, "  %%   cumulative   self              self     total           \n");
    fprintf(gprof->file, " time %9.9s %9.9s    calls %8s %8s  name    \n", gprof->unit, gprof->unit,
            per_call, per_call);
    return factor * gprof->scale;
}

static void print_flat(struct gprof_report *gprof, const struct report *report)
{
    const struct profile *profile = report->whole.profile;
    FILE *file = gprof->file;
    double cumulative = 0;

    fputs("Flat profile:\n\n", file);
    if (profile->samples)
        fprintf(file, "Each sample counts as %g %s.\n",
                gprof->total * gprof->scale / (double)profile->samples, gprof->unit);
    if (!profile->total)
        fputs(" no time accumulated\n\n", file);
    double per_call = print_flat_heading(gprof);

    for (uint32_t i = 0; i < gprof->entries.count; i++) {
        const struct gprof_entry *entry = &gprof->entries.items[i];
        if (entry->name &&
            (entry->figures->self > 0 || (entry->figures->calls && has_calls(gprof))))
            vector_push(&gprof->sorted, i);
    }
    sort_by(gprof, compare_flat);
    if (report->limit)
        gprof->sorted.count = MIN(gprof->sorted.count, report->limit);

    vector_each(index, &gprof->sorted) {
        const struct gprof_entry *entry = entry_at(gprof, index);
        const struct graph_figures *figures = entry->figures;
        cumulative += figures->self;
        fprintf(file, "%6.2f %9.2f %8.2f", percent(gprof, figures->self), cumulative * gprof->scale,
                figures->self * gprof->scale);
        if (figures->calls && has_calls(gprof))
            fprintf(file, " %8" PRIu64 " %8.2f %8.2f  %s\n", figures->calls,
                    figures->self * per_call / (double)figures->calls,
                    total_of(figures) * per_call / (double)figures->calls, entry->name);
        else
            fprintf(file, "%29s%s\n", "", entry->name);
    }
}

static void print_name(const struct gprof_report *gprof, uint32_t function)
{
    uint32_t index = gprof->indexes[function];
    uint32_t cycle = gprof->cycles[gprof->graph.graph.components[function]];

    fputs(gprof->entries.items[index - 1].name, gprof->file);
    if (cycle)
        fprintf(gprof->file, " <cycle %" PRIu32 ">", cycle);
    fprintf(gprof->file, " [%" PRIu32 "]\n", index);
}

static void print_times(const struct gprof_report *gprof, const struct graph_figures *figures)
{
    fprintf(gprof->file, " %7.2f %7.2f", figures->self * gprof->scale,
            figures->children * gprof->scale);
}

/* "calls", or "calls+inner"; blank if there are none, unless a number has to be there. */
static void print_calls(const struct gprof_report *gprof, const struct graph_figures *figures,
                        bool is_required)
{
    if (figures->inner_calls)
        fprintf(gprof->file, " %7" PRIu64 "+%-7" PRIu64 " ", figures->calls, figures->inner_calls);
    else if (figures->calls || is_required)
        fprintf(gprof->file, " %7" PRIu64 "%9s", figures->calls, "");
    else
        fprintf(gprof->file, "%17s", "");
}

static void print_main_figures(const struct gprof_report *gprof, const struct gprof_entry *entry)
{
    char index[16];

    snprintf(index, sizeof(index), "[%td]", entry - gprof->entries.items + 1);
    fprintf(gprof->file, "%-6s %5.1f", index, percent(gprof, total_of(entry->figures)));
    print_times(gprof, entry->figures);
    print_calls(gprof, entry->figures, false);
}

/* Least first: calls to itself, then calls within its cycle, then by time and count. */
static int compare_arcs(const void *left, const void *right, void *context)
{
    const struct gprof_report *gprof = context;
    const struct call_graph *graph = &gprof->graph;
    const struct function *functions = gprof->catalog->functions.items;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct edge *edges = graph->edges.items;

    int order = COMPARE(edges[b].from == edges[b].to, edges[a].from == edges[a].to);
    order = order ? order : COMPARE(call_graph_is_inner(graph, b), call_graph_is_inner(graph, a));
    order =
        order ? order : COMPARE(total_of(&graph->arcs.items[a]), total_of(&graph->arcs.items[b]));
    order = order ? order : COMPARE(graph->arcs.items[a].calls, graph->arcs.items[b].calls);
    order =
        order ? order : COMPARE(functions[edges[a].from].address, functions[edges[b].from].address);
    return order ? order : COMPARE(functions[edges[b].to].address, functions[edges[a].to].address);
}

static void print_arc(const struct gprof_report *gprof, uint32_t index, bool names_caller)
{
    const struct call_graph *graph = &gprof->graph;
    const struct edge *edge = &graph->edges.items[index];
    const struct graph_figures *arc = &graph->arcs.items[index];

    if (call_graph_is_inner(graph, index)) {
        fprintf(gprof->file, "%28s %7" PRIu64 "%13s", "", arc->calls, "");
    } else {
        fprintf(gprof->file, "%12s", "");
        print_times(gprof, arc);
        fprintf(gprof->file, " %7" PRIu64 "/%-7" PRIu64 "     ", arc->calls,
                graph->components[graph->graph.components[edge->to]].calls);
    }
    print_name(gprof, names_caller ? edge->from : edge->to);
}

static void sort_arcs(struct gprof_report *gprof, const struct grouped *arcs, uint32_t function)
{
    gprof->sorted.count = 0;
    grouped_each(arc, arcs, function)
        vector_push(&gprof->sorted, *arc);
    sort_by(gprof, compare_arcs);
}

static void print_function(struct gprof_report *gprof, const struct gprof_entry *entry)
{
    sort_arcs(gprof, &gprof->graph.graph.incoming, entry->id);
    if (!gprof->sorted.count)
        fprintf(gprof->file, "%49s<spontaneous>\n", "");
    vector_each(arc, &gprof->sorted)
        print_arc(gprof, *arc, true);

    print_main_figures(gprof, entry);
    print_name(gprof, entry->id);

    sort_arcs(gprof, &gprof->graph.graph.outgoing, entry->id);
    for (size_t i = gprof->sorted.count; i-- > 0;)
        print_arc(gprof, gprof->sorted.items[i], false);
}

static int compare_indexes(const void *left, const void *right, void *context)
{
    (void)context;
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void print_cycle(struct gprof_report *gprof, const struct gprof_entry *entry)
{
    print_main_figures(gprof, entry);
    fprintf(gprof->file, "<cycle %" PRIu32 " as a whole> [%td]\n", gprof->cycles[entry->id],
            entry - gprof->entries.items + 1);

    gprof->sorted.count = 0;
    grouped_each(function, &gprof->graph.graph.members, entry->id)
        vector_push(&gprof->sorted, gprof->indexes[*function] - 1);
    sort_by(gprof, compare_indexes);

    vector_each(index, &gprof->sorted) {
        const struct gprof_entry *member = entry_at(gprof, index);
        fprintf(gprof->file, "%12s", "");
        print_times(gprof, member->figures);
        print_calls(gprof, member->figures, true);
        fputs("    ", gprof->file);
        print_name(gprof, member->id);
    }
}

static void print_graph(struct gprof_report *gprof)
{
    FILE *file = gprof->file;

    fputs("\f\n\t\t\tCall graph\n\n\n", file);
    if (gprof->type->capabilities & HAS_ARC_COSTS)
        fputs("Costs along the arcs of a cycle are estimates.\n\n", file);
    else if (gprof->type->capabilities & HAS_ESTIMATES)
        fputs("Time along arcs is an estimate: it is shared out by call count.\n\n", file);
    else if (gprof->is_adaptive)
        fputs("Each function's calls are exact. An arc has only those that are known to be its "
              "own.\n\n",
              file);
    else if (!has_calls(gprof))
        fputs("Calls were not counted: \"called\" is how much was sampled along each arc.\n\n",
              file);
    fputs("index % time    self  children    called     name\n", file);

    vector_each(entry, &gprof->entries) {
        if (entry->name)
            print_function(gprof, entry);
        else
            print_cycle(gprof, entry);
        fputs(SEPARATOR, file);
    }
    fputs("\f\n", file);
}

static int compare_names(const void *left, const void *right, void *context)
{
    const struct gprof_entry *a = entry_at(context, left);
    const struct gprof_entry *b = entry_at(context, right);

    return a->name && b->name ? strcmp(a->name, b->name) : COMPARE(!a->name, !b->name);
}

static void print_index(struct gprof_report *gprof)
{
    size_t count = gprof->entries.count;
    size_t lines = (count + INDEX_COLUMNS - 1) / INDEX_COLUMNS;

    for (gprof->sorted.count = 0; gprof->sorted.count < count;)
        vector_push(&gprof->sorted, (uint32_t)gprof->sorted.count);
    sort_by(gprof, compare_names);

    fputs("Index by function name\n\n", gprof->file);
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = line; i < count; i += lines) {
            const struct gprof_entry *entry = entry_at(gprof, &gprof->sorted.items[i]);
            char index[16];
            char cycle[24];

            snprintf(index, sizeof(index), "[%" PRIu32 "]", gprof->sorted.items[i] + 1);
            if (!entry->name)
                snprintf(cycle, sizeof(cycle), "<cycle %" PRIu32 ">", gprof->cycles[entry->id]);
            fprintf(gprof->file, "%6s %-*s", index, i + lines < count ? INDEX_NAME_WIDTH : 0,
                    entry->name ? entry->name : cycle);
        }
        fputc('\n', gprof->file);
    }
}

/* Seconds, wherever the profile knows what a sample is worth. */
static void choose_unit(struct gprof_report *gprof, const struct profile *profile)
{
    const struct track_type *type = profile->type;
    bool has_period = type->unit == UNIT_SAMPLES && type->weight_unit == UNIT_NANOSECONDS;

    gprof->total = (double)profile->total;
    gprof->unit = has_period || type->unit == UNIT_NANOSECONDS ? "seconds" : unit_name(type->unit);
    gprof->scale = has_period ? (double)profile->weight / MAX(gprof->total, 1) / SECOND
                   : type->unit == UNIT_NANOSECONDS ? 1.0 / SECOND
                                                    : 1;
}

bool report_gprof(const struct report *report, const struct output *output, struct error *error)
{
    const struct profile *profile = report->whole.profile;
    struct gprof_report gprof = {.file = output->file,
                                 .catalog = profile->catalog,
                                 .type = profile->type,
                                 .is_adaptive = profile->is_adaptive};
    if (report->is_grouped) {
        error_set(error, ERROR_USAGE, "gprof's layout has no place for groups");
        return error_advise(error, "leave out --by, or pick one with --thread or --phase");
    }

    choose_unit(&gprof, profile);
    call_graph_build(&gprof.graph, profile);
    make_entries(&gprof, &report->whole.rows);
    print_flat(&gprof, report);
    print_graph(&gprof);
    print_index(&gprof);

    vector_each(entry, &gprof.entries)
        free(entry->name);
    vector_free(&gprof.entries);
    vector_free(&gprof.sorted);
    free(gprof.indexes);
    free(gprof.cycles);
    call_graph_free(&gprof.graph);
    return true;
}
