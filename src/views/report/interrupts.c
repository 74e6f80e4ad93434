/* How often each exception's handler ran, and for how long. */
#include "model/interrupt.h"
#include "views/render/table.h"
#include "views/report/report.h"

struct handler {
    uint64_t number;
    uint32_t function;
    uint64_t count;
    uint64_t timed;     /* runs with a timestamp at both ends */
    uint64_t time;      /* of those, less what interrupted them */
    uint64_t latencies; /* from entry to exit, summed */
    uint64_t min;
    uint64_t max;
};

struct handler_run {
    size_t handler; /* plus 1; 0 for a frame that is no handler, or whose entry was not seen */
    uint64_t start;
    uint64_t interrupted;
    bool is_stamped;
};

typedef VECTOR(struct handler_run) run_stack;

struct interrupts {
    struct report_section section;
    VECTOR(struct handler) handlers;
    struct map indexes;       /* from a number and a function to 1 + a handler */
    VECTOR(run_stack) stacks; /* by thread */
    enum unit unit;           /* UNITS until a run is timed */
};

static bool is_stamped(const struct detail *detail)
{
    return detail_as(detail, DETAIL_INTERRUPT) && detail->value_count >= INTERRUPT_VALUES &&
           detail_value(detail, INTERRUPT_STAMP_UNIT) < UNITS;
}

static struct handler_run begin_run(struct interrupts *interrupts, const struct event *event,
                                    const struct detail *detail)
{
    if (event->kind != EVENT_ENTER || !detail_as(detail, DETAIL_INTERRUPT))
        return (struct handler_run){0};

    struct handler fresh = {detail_value(detail, INTERRUPT_NUMBER), event->id, .min = UINT64_MAX};
    size_t index = map_index(&interrupts->indexes, fresh.number << 32 | fresh.function,
                             &interrupts->handlers, fresh);

    interrupts->handlers.items[index].count++;
    return (struct handler_run){1 + index, detail_value(detail, INTERRUPT_STAMP), 0,
                                is_stamped(detail)};
}

static void end_run(struct interrupts *interrupts, run_stack *stack, const struct detail *detail)
{
    struct handler_run run = stack->items[--stack->count];
    uint64_t end = detail_value(detail, INTERRUPT_STAMP);
    if (!run.is_stamped || !is_stamped(detail) || end < run.start)
        return;

    struct handler *handler = &interrupts->handlers.items[run.handler - 1];
    uint64_t latency = end - run.start;
    handler->timed++;
    handler->time += latency - MIN(run.interrupted, latency);
    handler->latencies += latency;
    handler->min = MIN(handler->min, latency);
    handler->max = MAX(handler->max, latency);
    interrupts->unit = (enum unit)detail_value(detail, INTERRUPT_STAMP_UNIT);
    if (stack->count)
        vector_last(stack)->interrupted += latency;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct interrupts *interrupts = CONTAINER_OF(sink, struct interrupts, section.sink);
    run_stack *stack = vector_reach(&interrupts->stacks, batch->track);
    (void)error;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (event_pushes(event->kind))
            vector_push(stack, begin_run(interrupts, event, event_detail(batch, event)));
        else if (event_pops(event->kind))
            end_run(interrupts, stack, event_detail(batch, event));
    }
    return true;
}

static int compare_handlers(const void *left, const void *right)
{
    const struct handler *a = left;
    const struct handler *b = right;

    if (a->time != b->time)
        return COMPARE(b->time, a->time);
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->number, b->number);
}

static void finish(struct report_section *section, const struct profile *profile)
{
    (void)profile;
    vector_sort(&CONTAINER_OF(section, struct interrupts, section)->handlers, compare_handlers);
}

static double mean_of(const struct handler *handler)
{
    return (double)handler->latencies / (double)MAX(handler->timed, 1);
}

static void put_handlers(struct report_section *section, const struct report_part *whole,
                         struct json *json)
{
    const struct interrupts *interrupts = CONTAINER_OF(section, struct interrupts, section);
    struct spare_name spare;

    json_open_array(json, "interrupts");
    vector_each(handler, &interrupts->handlers) {
        json_open_row(json, NULL);
        json_text(json, "name",
                  catalog_function_name(whole->profile->catalog, handler->function, &spare));
        json_count(json, "number", handler->number);
        json_text(json, "exception", interrupt_name(handler->number).text);
        json_count(json, "count", handler->count);
        json_count(json, "timed", handler->timed);
        json_text(json, "unit", handler->timed ? unit_name(interrupts->unit) : NULL);
        json_count_if(json, "time", handler->timed, handler->time);
        json_count_if(json, "min", handler->timed, handler->min);
        if (handler->timed)
            json_number(json, "mean", mean_of(handler));
        else
            json_null(json, "mean");
        json_count_if(json, "max", handler->timed, handler->max);
        json_close(json);
    }
    json_close(json);
}

static void add_times(struct table *table, const struct handler *handler, enum unit unit)
{
    double latencies[] = {(double)handler->min, mean_of(handler), (double)handler->max};

    table_add(table, units_count(handler->timed).text);
    table_add(table, handler->timed ? figure_with_unit((double)handler->time, unit).text : NULL);
    for (size_t i = 0; i < COUNT_OF(latencies); i++)
        table_add(table, handler->timed ? figure_amount(latencies[i], unit).text : NULL);
}

static void print_handlers(struct report_section *section, const struct report_part *whole,
                           const struct output *output)
{
    static const char *const time_titles[] = {"timed", "time", "min latency", "mean", "max"};
    const struct interrupts *interrupts = CONTAINER_OF(section, struct interrupts, section);
    bool has_times = interrupts->unit != UNITS;
    struct table table = {0};
    if (!interrupts->handlers.count)
        return;

    table_add_figure_column(&table, "runs");
    for (size_t i = 0; has_times && i < COUNT_OF(time_titles); i++)
        table_add_figure_column(&table, time_titles[i]);
    table_add_text_column(&table, "exception");
    table_add_text_column(&table, "handler");

    vector_each(handler, &interrupts->handlers) {
        table_add(&table, units_count(handler->count).text);
        if (has_times)
            add_times(&table, handler, interrupts->unit);
        table_add(&table, interrupt_name(handler->number).text);
        table_add_function(&table, whole->profile->catalog, handler->function, "");
    }

    fputc('\n', output->file);
    table_finish(&table, output);
    output_line(output, INK_FAINT, "%s",
                has_times ? "latency is from entry to exit; time leaves out nested handlers"
                          : "no run has a timestamp at both ends, so times are not known");
}

static void free_interrupts(struct report_section *section)
{
    struct interrupts *interrupts = CONTAINER_OF(section, struct interrupts, section);

    vector_each(stack, &interrupts->stacks)
        vector_free(stack);
    vector_free(&interrupts->stacks);
    vector_free(&interrupts->handlers);
    map_free(&interrupts->indexes);
    free(interrupts);
}

struct report_section *interrupts_section(const struct report_section_setting *setting)
{
    if (!(setting->choice->shown_kinds & TRACK_BIT(TRACK_INTERRUPTS)))
        return NULL;

    struct interrupts *interrupts = memory_new(struct interrupts);
    interrupts->unit = UNITS;
    interrupts->section = (struct report_section){
        .sink.take = take_batch,
        .finish = finish,
        .put_keys = put_handlers,
        .print_section = print_handlers,
        .free = free_interrupts,
    };
    return &interrupts->section;
}
