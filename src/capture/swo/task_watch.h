/* Has the chip send its RTOS's task switches, and reads over the debug port what those lack. */
#ifndef CAPTURE_SWO_TASK_WATCH_H
#define CAPTURE_SWO_TASK_WATCH_H

#include "capture/swo/target/trace_unit.h"
#include "capture/swo/trace_input.h"
#include "symbols/rtos/rtos.h"

/* With no RTOS, it only passes on what it is asked to do. */
struct task_watch {
    struct rtos rtos;
    size_t named; /* how many of the decoder's tasks have been asked for their names */
};

/*
 * In place of data_trace_claim(), once `rtos` is filled in. If no comparator is left for the tasks,
 * that is an error with `is_required`, and otherwise a warning, after which there is no RTOS.
 */
bool task_watch_claim(struct task_watch *watch, struct trace_unit *trace_unit,
                      struct trace_input *input, bool is_required, struct error *error);

/* In place of trace_unit_start(). */
bool task_watch_start(struct task_watch *watch, struct trace_unit *trace_unit,
                      struct trace_input *input, struct error *error);

/* Names the tasks that have appeared since the last time. */
void task_watch_name(struct task_watch *watch, struct cortex_m *core, struct trace_input *input);

#endif
