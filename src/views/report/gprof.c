/* The flat profile and the call graph, in the layout of `gprof -b`, which gprof2dot parses. */
#include "analysis/tree/call_graph.h"
#include "base/escape.h"
#include "views/report/report.h"

#include <inttypes.h>

#define SEPARATOR "-----------------------------------------------\n"
#define INDEX_COLUMNS 3
#define INDEX_NAME_WIDTH 21

/* A block of the call graph: a function, or a cycle as a whole. */
struct entry {
    const struct graph_figures *figures;
    char *name;  /* escaped; null for a cycle */
    uint32_t id; /* of the function, or of the component */
};

struct listing {
    FILE *file;
    const struct catalog *catalog;
    struct call_graph graph;
    double total;
    double scale; /* from the profile's unit to what is printed */
    const char *unit;

    VECTOR(struct entry) entries;
    uint32_t *indexes; /* by function: 1 + its entry */
    uint32_t *cycles;  /* by component: its number, or 0 */
    id_list sorted;
};

static double total_of(const struct graph_figures *figures)
{
    return figures->self + figures->children;
}

static double percent(const struct listing *listing, double amount)
{
    return listing->total > 0 ? 100 * amount / listing->total : 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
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

static void make_entries(struct listing *listing, const row_list *rows)
{
    const struct graph *graph = &listing->graph.graph;
    uint32_t cycles = 0;

    vector_each(row, rows) {
        struct spare_name spare;
        char *name = escape_text(catalog_function_name(listing->catalog, row->function, &spare),
                                 ESCAPE_PLAIN);
        vector_push(&listing->entries,
                    (struct entry){&listing->graph.functions[row->function], name, row->function});
    }
    for (uint32_t i = 0; i < graph->component_count; i++) {
        if (grouped_count(&graph->members, i) > 1)
            vector_push(&listing->entries, (struct entry){&listing->graph.components[i], NULL, i});
    }
    vector_sort(&listing->entries, compare_entries);

    listing->indexes = memory_zeroed(graph->vertex_count + 1, sizeof(uint32_t));
    listing->cycles = memory_zeroed(graph->vertex_count + 1, sizeof(uint32_t));
    for (uint32_t i = 0; i < listing->entries.count; i++) {
        const struct entry *entry = &listing->entries.items[i];
        if (entry->name)
            listing->indexes[entry->id] = i + 1;
        else
            listing->cycles[entry->id] = ++cycles;
    }
}

static void sort_by(struct listing *listing, int (*compare)(const void *, const void *, void *))
{
    if (listing->sorted.count > 1)
        qsort_r(listing->sorted.items, listing->sorted.count, sizeof(uint32_t), compare, listing);
}

static const struct entry *entry_at(const struct listing *listing, const void *index)
{
    return &listing->entries.items[*(const uint32_t *)index];
}

static int compare_flat(const void *left, const void *right, void *context)
{
    const struct entry *a = entry_at(context, left);
    const struct entry *b = entry_at(context, right);
    int order = COMPARE(b->figures->self, a->figures->self);

    order = order ? order : COMPARE(b->figures->calls, a->figures->calls);
    return order ? order : strcmp(a->name, b->name);
}

static bool has_calls(const struct listing *listing)
{
    return listing->catalog->offers & OFFERS_CALL_COUNTS;
}

/* Picks the multiple in which the dearest call has one to three digits. */
static double print_flat_heading(const struct listing *listing)
{
    static const char prefixes[] = "TGMK munpfa";
    double dearest = 0;
    double factor = 1e-12;
    size_t prefix = 0;

    vector_each(entry, &listing->entries) {
        if (entry->name && entry->figures->calls && has_calls(listing))
            dearest = MAX(dearest, total_of(entry->figures) / (double)entry->figures->calls);
    }
    for (; dearest > 0 && dearest * listing->scale * factor < 1 && prefixes[prefix + 1]; prefix++)
        factor *= 1000;

    char per_call[] = {prefixes[prefix], listing->unit[0], '/', 'c', 'a', 'l', 'l', '\0'};
    fprintf(listing->file, "  %%   cumulative   self              self     total           \n");
    fprintf(listing->file, " time %9.9s %9.9s    calls %8s %8s  name    \n", listing->unit,
            listing->unit, per_call, per_call);
    return factor * listing->scale;
}

static void print_flat(struct listing *listing, const struct report *report)
{
    const struct profile *profile = report->whole.profile;
    FILE *file = listing->file;
    double cumulative = 0;

    fputs("Flat profile:\n\n", file);
    if (profile->samples)
        fprintf(file, "Each sample counts as %g %s.\n",
                listing->total * listing->scale / (double)profile->samples, listing->unit);
    if (!profile->total)
        fputs(" no time accumulated\n\n", file);
    double per_call = print_flat_heading(listing);

    for (uint32_t i = 0; i < listing->entries.count; i++) {
        const struct entry *entry = &listing->entries.items[i];
        if (entry->name &&
            (entry->figures->self > 0 || (entry->figures->calls && has_calls(listing))))
            vector_push(&listing->sorted, i);
    }
    sort_by(listing, compare_flat);
    if (report->limit)
        listing->sorted.count = MIN(listing->sorted.count, report->limit);

    vector_each(index, &listing->sorted) {
        const struct entry *entry = entry_at(listing, index);
        const struct graph_figures *figures = entry->figures;
        cumulative += figures->self;
        fprintf(file, "%6.2f %9.2f %8.2f", percent(listing, figures->self),
                cumulative * listing->scale, figures->self * listing->scale);
        if (figures->calls && has_calls(listing))
            fprintf(file, " %8" PRIu64 " %8.2f %8.2f  %s\n", figures->calls,
                    figures->self * per_call / (double)figures->calls,
                    total_of(figures) * per_call / (double)figures->calls, entry->name);
        else
            fprintf(file, "%29s%s\n", "", entry->name);
    }
}

static void print_name(const struct listing *listing, uint32_t function)
{
    uint32_t index = listing->indexes[function];
    uint32_t cycle = listing->cycles[listing->graph.graph.components[function]];

    fputs(listing->entries.items[index - 1].name, listing->file);
    if (cycle)
        fprintf(listing->file, " <cycle %" PRIu32 ">", cycle);
    fprintf(listing->file, " [%" PRIu32 "]\n", index);
}

static void print_times(const struct listing *listing, const struct graph_figures *figures)
{
    fprintf(listing->file, " %7.2f %7.2f", figures->self * listing->scale,
            figures->children * listing->scale);
}

/* "calls", or "calls+inner"; blank if there are none, unless a number has to be there. */
static void print_calls(const struct listing *listing, const struct graph_figures *figures,
                        bool is_required)
{
    if (figures->inner_calls)
        fprintf(listing->file, " %7" PRIu64 "+%-7" PRIu64 " ", figures->calls,
                figures->inner_calls);
    else if (figures->calls || is_required)
        fprintf(listing->file, " %7" PRIu64 "%9s", figures->calls, "");
    else
        fprintf(listing->file, "%17s", "");
}

static void print_main_figures(const struct listing *listing, const struct entry *entry)
{
    char index[16];

    snprintf(index, sizeof(index), "[%td]", entry - listing->entries.items + 1);
    fprintf(listing->file, "%-6s %5.1f", index, percent(listing, total_of(entry->figures)));
    print_times(listing, entry->figures);
    print_calls(listing, entry->figures, false);
}

/* Least first: calls to itself, then calls within its cycle, then by time and count. */
static int compare_arcs(const void *left, const void *right, void *context)
{
    const struct listing *listing = context;
    const struct call_graph *graph = &listing->graph;
    const struct function *functions = listing->catalog->functions.items;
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

static void print_arc(const struct listing *listing, uint32_t index, bool names_caller)
{
    const struct call_graph *graph = &listing->graph;
    const struct edge *edge = &graph->edges.items[index];
    const struct graph_figures *arc = &graph->arcs.items[index];

    if (call_graph_is_inner(graph, index)) {
        fprintf(listing->file, "%28s %7" PRIu64 "%13s", "", arc->calls, "");
    } else {
        fprintf(listing->file, "%12s", "");
        print_times(listing, arc);
        fprintf(listing->file, " %7" PRIu64 "/%-7" PRIu64 "     ", arc->calls,
                graph->components[graph->graph.components[edge->to]].calls);
    }
    print_name(listing, names_caller ? edge->from : edge->to);
}

static void sort_arcs(struct listing *listing, const struct grouped *arcs, uint32_t function)
{
    listing->sorted.count = 0;
    grouped_each(arc, arcs, function)
        vector_push(&listing->sorted, *arc);
    sort_by(listing, compare_arcs);
}

static void print_function(struct listing *listing, const struct entry *entry)
{
    sort_arcs(listing, &listing->graph.graph.incoming, entry->id);
    if (!listing->sorted.count)
        fprintf(listing->file, "%49s<spontaneous>\n", "");
    vector_each(arc, &listing->sorted)
        print_arc(listing, *arc, true);

    print_main_figures(listing, entry);
    print_name(listing, entry->id);

    sort_arcs(listing, &listing->graph.graph.outgoing, entry->id);
    for (size_t i = listing->sorted.count; i-- > 0;)
        print_arc(listing, listing->sorted.items[i], false);
}

static int compare_indexes(const void *left, const void *right, void *context)
{
    (void)context;
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void print_cycle(struct listing *listing, const struct entry *entry)
{
    print_main_figures(listing, entry);
    fprintf(listing->file, "<cycle %" PRIu32 " as a whole> [%td]\n", listing->cycles[entry->id],
            entry - listing->entries.items + 1);

    listing->sorted.count = 0;
    grouped_each(function, &listing->graph.graph.members, entry->id)
        vector_push(&listing->sorted, listing->indexes[*function] - 1);
    sort_by(listing, compare_indexes);

    vector_each(index, &listing->sorted) {
        const struct entry *member = entry_at(listing, index);
        fprintf(listing->file, "%12s", "");
        print_times(listing, member->figures);
        print_calls(listing, member->figures, true);
        fputs("    ", listing->file);
        print_name(listing, member->id);
    }
}

static void print_graph(struct listing *listing)
{
    FILE *file = listing->file;

    fputs("\f\n\t\t\tCall graph\n\n\n", file);
    if (listing->catalog->offers & OFFERS_ESTIMATES)
        fputs("Time along arcs is an estimate: it is shared out by call count.\n\n", file);
    else if (!has_calls(listing))
        fputs("Calls were not counted: \"called\" is how much was sampled along each arc.\n\n",
              file);
    fputs("index % time    self  children    called     name\n", file);

    vector_each(entry, &listing->entries) {
        if (entry->name)
            print_function(listing, entry);
        else
            print_cycle(listing, entry);
        fputs(SEPARATOR, file);
    }
    fputs("\f\n", file);
}

static int compare_names(const void *left, const void *right, void *context)
{
    const struct entry *a = entry_at(context, left);
    const struct entry *b = entry_at(context, right);

    return a->name && b->name ? strcmp(a->name, b->name) : COMPARE(!a->name, !b->name);
}

static void print_index(struct listing *listing)
{
    size_t count = listing->entries.count;
    size_t lines = (count + INDEX_COLUMNS - 1) / INDEX_COLUMNS;

    for (listing->sorted.count = 0; listing->sorted.count < count;)
        vector_push(&listing->sorted, (uint32_t)listing->sorted.count);
    sort_by(listing, compare_names);

    fputs("Index by function name\n\n", listing->file);
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = line; i < count; i += lines) {
            const struct entry *entry = entry_at(listing, &listing->sorted.items[i]);
            char index[16];
            char cycle[24];

            snprintf(index, sizeof(index), "[%" PRIu32 "]", listing->sorted.items[i] + 1);
            if (!entry->name)
                snprintf(cycle, sizeof(cycle), "<cycle %" PRIu32 ">", listing->cycles[entry->id]);
            fprintf(listing->file, "%6s %-*s", index, i + lines < count ? INDEX_NAME_WIDTH : 0,
                    entry->name ? entry->name : cycle);
        }
        fputc('\n', listing->file);
    }
}

/* Seconds, wherever the profile knows what a sample is worth. */
static void choose_unit(struct listing *listing, const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    bool has_period = catalog->unit == UNIT_SAMPLES && catalog->weight_unit == UNIT_NANOSECONDS;

    listing->total = (double)profile->total;
    listing->unit =
        has_period || catalog->unit == UNIT_NANOSECONDS ? "seconds" : unit_name(catalog->unit);
    listing->scale = has_period ? (double)profile->weight / MAX(listing->total, 1) / SECOND
                     : catalog->unit == UNIT_NANOSECONDS ? 1.0 / SECOND
                                                         : 1;
}

bool report_gprof(const struct report *report, const struct output *output, struct error *error)
{
    const struct profile *profile = report->whole.profile;
    struct listing listing = {.file = output->file, .catalog = profile->catalog};
    if (report->is_grouped) {
        error_set(error, "gprof's layout has no place for groups");
        return error_advise(error, "leave out --by, or pick one with --thread or --phase");
    }

    choose_unit(&listing, profile);
    call_graph_build(&listing.graph, profile);
    make_entries(&listing, &report->whole.rows);
    print_flat(&listing, report);
    print_graph(&listing);
    print_index(&listing);

    vector_each(entry, &listing.entries)
        free(entry->name);
    vector_free(&listing.entries);
    vector_free(&listing.sorted);
    free(listing.indexes);
    free(listing.cycles);
    call_graph_free(&listing.graph);
    return true;
}
