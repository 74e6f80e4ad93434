#include "analysis/stats/interrupts.h"

#include "model/interrupt.h"

struct handler {
    uint64_t number;
    uint32_t function;
    uint64_t count;
    uint64_t timed;     /* runs with a timestamp at both ends */
    uint64_t time;      /* of those, less what interrupted them */
    uint64_t durations; /* from entry to exit, summed */
    uint64_t min;
    uint64_t max;
};

static void take_span(void *context, const struct span *span)
{
    struct interrupts *interrupts = context;
    if (!span->has_number)
        return;

    struct handler fresh = {span->number, span->function, .min = UINT64_MAX};
    size_t index = map_index(&interrupts->indexes, fresh.number << 32 | fresh.function,
                             &interrupts->handlers, fresh);
    struct handler *handler = &interrupts->handlers.items[index];

    handler->count++;
    if (!span->is_timed)
        return;

    handler->timed++;
    handler->time += span->latency - MIN(span->interrupted, span->latency);
    handler->durations += span->latency;
    handler->min = MIN(handler->min, span->latency);
    handler->max = MAX(handler->max, span->latency);
    interrupts->has_times = true;
    interrupts->unit = span->latency_unit;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct spans *spans = &CONTAINER_OF(sink, struct interrupts, sink)->spans;

    return catalog_type_of(spans->catalog, batch->track)->kind != TRACK_INTERRUPTS ||
           spans->sink.take(&spans->sink, batch, error);
}

void interrupts_start(struct interrupts *interrupts, const struct catalog *catalog)
{
    *interrupts = (struct interrupts){.sink.take = take_batch};
    spans_start(&interrupts->spans, catalog, take_span, interrupts);
}

static int compare_handlers(const void *left, const void *right)
{
    const struct handler *a = left;
    const struct handler *b = right;

    if (a->time != b->time)
        return COMPARE(b->time, a->time);
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->number, b->number);
}

void interrupts_finish(struct interrupts *interrupts)
{
    spans_finish(&interrupts->spans);
    vector_sort(&interrupts->handlers, compare_handlers);
}

struct result interrupts_query(const struct interrupts *interrupts)
{
    struct result result = {interrupts->spans.catalog,
                            interrupts->has_times ? "* exception name" : "count exception name"};
    enum unit unit = interrupts->unit;

    vector_each(handler, &interrupts->handlers) {
        bool is_numbered = handler->number != INTERRUPT_UNNUMBERED;
        uint64_t timed = handler->timed;
        double mean = (double)handler->durations / (double)MAX(timed, 1);

        result_add_row(&result);
        result_put(&result, "name", "handler", cell_function(handler->function));
        result_put(&result, "number", NULL, cell_if(is_numbered, cell_id(handler->number)));
        result_put(&result, "exception", "exception",
                   cell_text(is_numbered ? interrupt_name(handler->number).text : NULL));
        result_put(&result, "count", "runs", cell_count(handler->count));
        result_put(&result, "timed", "timed", cell_count(timed));
        result_put(&result, "unit", NULL, cell_text(timed ? unit_name(unit) : NULL));
        result_put(&result, "time", "time",
                   cell_if(timed, cell_with_unit(cell_amount(handler->time, unit))));
        result_put(&result, "min", "min latency", cell_if(timed, cell_amount(handler->min, unit)));
        result_put(&result, "mean", "mean", cell_if(timed, cell_measure(mean, unit)));
        result_put(&result, "max", "max", cell_if(timed, cell_amount(handler->max, unit)));
    }
    return result;
}

void interrupts_free(struct interrupts *interrupts)
{
    spans_finish(&interrupts->spans);
    vector_free(&interrupts->handlers);
    map_free(&interrupts->indexes);
}
