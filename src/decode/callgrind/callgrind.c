/* Callgrind's files: each function's own cost, and the calls and the inclusive cost of each arc. */
#include "decode/arcs/cycles.h"
#include "decode/arcs/share_out.h"
#include "decode/callgrind/parse.h"
#include "decode/event_option.h"
#include "decode/table.h"

struct callgrind_reader {
    struct importer importer;
    struct callgrind_graph graph;
    struct imported_measure measure;
    struct path_visitor visitor;
};

/* An arc that would close a cycle keeps its calls, and leads to a vertex that has no cost. */
static void remove_cycles(struct callgrind_graph *graph)
{
    AUTO_FREE bool *is_cut = memory_zeroed(graph->arcs.count + 1, sizeof(*is_cut));

    cycles_cut(graph->functions.count, graph->arcs.items, graph->arcs.count, graph->costs.items,
               is_cut);
    for (size_t i = 0; i < graph->arcs.count; i++) {
        struct edge *arc = &graph->arcs.items[i];
        if (is_cut[i])
            arc->to = callgrind_add_vertex(graph, graph->functions.items[arc->to]);
    }
}

/* A function may cost more than its callers account for, as one does that a thread starts in. */
static void give_rest_to_root(struct callgrind_graph *graph)
{
    size_t count = graph->functions.count;
    AUTO_FREE uint64_t *received = memory_zeroed(count, sizeof(*received));
    AUTO_FREE uint64_t *passed_on = memory_zeroed(count, sizeof(*passed_on));

    for (size_t i = 0; i < graph->arcs.count; i++) {
        received[graph->arcs.items[i].to] += graph->costs.items[i];
        passed_on[graph->arcs.items[i].from] += graph->costs.items[i];
    }
    for (uint32_t vertex = CALLGRIND_ROOT + 1; vertex < count; vertex++) {
        uint64_t spent = graph->selves.items[vertex] + passed_on[vertex];
        if (spent > received[vertex]) {
            size_t arc = callgrind_add_arc(graph, CALLGRIND_ROOT, vertex);
            graph->costs.items[arc] = spent - received[vertex];
        }
    }
}

static void enter_path(struct path_visitor *visitor, uint32_t vertex, uint64_t calls, uint64_t self)
{
    struct callgrind_reader *reader = CONTAINER_OF(visitor, struct callgrind_reader, visitor);
    struct importer *importer = &reader->importer;
    if (vertex == CALLGRIND_ROOT)
        return;

    importer_push(importer, reader->graph.functions.items[vertex]);
    importer_put_totals(importer, importer->type->capabilities & HAS_CALL_COUNTS ? calls : 0,
                        measure_convert(&reader->measure, importer, self));
}

static void leave_path(struct path_visitor *visitor, uint32_t vertex)
{
    if (vertex != CALLGRIND_ROOT)
        importer_pop(&CONTAINER_OF(visitor, struct callgrind_reader, visitor)->importer);
}

static enum step step_callgrind(struct stream *stream, struct sink *sink, struct error *error)
{
    struct callgrind_reader *reader =
        CONTAINER_OF(stream, struct callgrind_reader, importer.stream);
    struct callgrind_graph *graph = &reader->graph;
    if (reader->importer.has_ended)
        return STEP_END;

    remove_cycles(graph);
    give_rest_to_root(graph);

    struct weighted_graph weighted = {
        graph->functions.count, graph->selves.items, graph->arcs.count,
        graph->arcs.items,      graph->calls.items,  graph->costs.items,
    };
    reader->importer.total = 0;
    importer_begin_step(&reader->importer, sink);
    if (!share_out(&weighted, &reader->visitor, error))
        return STEP_FAILED;
    return importer_end_step(&reader->importer, true, error);
}

static void close_callgrind(struct stream *stream)
{
    struct callgrind_reader *reader =
        CONTAINER_OF(stream, struct callgrind_reader, importer.stream);

    importer_free(&reader->importer);
    callgrind_graph_free(&reader->graph);
    free(reader);
}

static void describe_costs(struct callgrind_reader *reader, const char *wanted)
{
    struct importer *importer = &reader->importer;
    const struct callgrind_graph *graph = &reader->graph;

    reader->measure = measure_find(graph->events.items[graph->event], "");
    measure_give_totals(&reader->measure, importer);
    importer_track(importer, &(struct thread){0});

    importer->type->capabilities =
        graph->arcs.count ? HAS_STACKS | HAS_ESTIMATES | HAS_ARC_COSTS : 0;
    if (graph->arcs.count && !graph->lacks_call_counts)
        importer->type->capabilities |= HAS_CALL_COUNTS;
    if (!wanted)
        importer_tell_of_events(importer, &graph->events, graph->event);
}

static struct stream *open_callgrind(const struct format_input *input, struct error *error)
{
    const struct event_settings *settings = input->settings;
    struct callgrind_reader *reader = memory_new(struct callgrind_reader);
    struct importer *importer = &reader->importer;
    struct line_reader lines = {0};

    importer_start(importer, "callgrind", input->path);
    importer->stream.step = step_callgrind;
    importer->stream.close = close_callgrind;
    reader->visitor = (struct path_visitor){enter_path, leave_path};

    line_reader_start(&lines, input);
    callgrind_parse(&lines, settings->event, importer, &reader->graph);
    line_reader_free(&lines);
    if (!importer->failed)
        describe_costs(reader, settings->event);
    return importer_open(importer, error);
}

const struct format callgrind_format = {
    .name = "callgrind",
    .options = event_options,
    .settings_size = sizeof(struct event_settings),
    .recognise = callgrind_recognise,
    .open = open_callgrind,
};
