#include "capture/swo/task_watch.h"

/* A lost debug probe is noticed by the next command, so errors are not passed on. */
static bool read_memory(void *context, uint64_t address, size_t size, uint8_t *bytes)
{
    uint32_t word = 0;

    for (size_t i = 0; i < size; i++, address++) {
        if ((!i || !(address % 4)) &&
            !cortex_m_read(context, (uint32_t)address & ~3U, &word, IGNORED_ERROR))
            return false;
        bytes[i] = (uint8_t)(word >> 8 * (address % 4));
    }
    return true;
}

bool task_watch_claim(struct task_watch *watch, struct trace_unit *trace_unit,
                      struct trace_input *input, bool is_required, struct error *error)
{
    struct data_trace *trace = &trace_unit->data_trace;
    struct catalog *catalog = input->catalog;
    size_t watched = trace->count;
    if (!data_trace_claim(trace, trace_unit->core, catalog, error))
        return false;
    if (!watch->rtos.kind)
        return true;

    if (watched < ITM_COMPARATORS)
        trace->variables[trace->count++] =
            (struct traced_variable){watch->rtos.kind->symbol, (uint32_t)watch->rtos.current};
    if (trace->count == watched ||
        !data_trace_claim(trace, trace_unit->core, catalog, IGNORED_ERROR)) {
        trace->count = watched;
        watch->rtos.kind = NULL;
        diagnostics_warn(diagnostics_of(catalog), "tasks-unseen",
                         "tasks are not shown, as the core has no free comparator to trace them");
        if (!is_required)
            return true;

        error_set(error, ERROR_UNSUPPORTED, "this core has no free comparator to trace tasks");
        return error_advise(error, "watch fewer variables, or remove a debugger's watchpoints");
    }

    rtos_describe(&watch->rtos, catalog);
    task_tracks_add_type(catalog, "swo", input->decoder->samples_type->clock, HAS_ONLY_RUNNING);
    input->segment.flags |= SEGMENT_TASKS;
    input->segment.task_comparator = trace->variables[watched].comparator;
    return true;
}

bool task_watch_start(struct task_watch *watch, struct trace_unit *trace_unit,
                      struct trace_input *input, struct error *error)
{
    const struct rtos *rtos = &watch->rtos;
    struct rtos_memory memory = {read_memory, trace_unit->core};
    if (!rtos->kind)
        return trace_unit_start(trace_unit, error);

    /* If it changes meanwhile, nothing tells whether the comparator was on by then. */
    uint64_t before = rtos_read_current(rtos, &memory);
    if (!trace_unit_start(trace_unit, error))
        return false;

    bool is_steady = rtos_read_current(rtos, &memory) == before;
    AUTO_FREE char *name = is_steady ? rtos_read_name(rtos, &memory, before) : NULL;
    input->segment.task = name ? before : 0;
    input->segment.flags |= SEGMENT_RESUMES;
    return true;
}

void task_watch_name(struct task_watch *watch, struct cortex_m *core, struct trace_input *input)
{
    const struct task_tracks *tracks = &input->decoder->tasks.tracks;

    for (; watch->named < tracks->list.count; watch->named++) {
        const struct tracked_task *task = tracks->list.items[watch->named];
        AUTO_FREE char *name =
            rtos_read_name(&watch->rtos, &(struct rtos_memory){read_memory, core}, task->handle);

        catalog_name_thread(input->catalog, task->states,
                            name ? name : units_address(task->handle).text);
    }
}
