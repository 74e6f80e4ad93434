/* Takes the firmware through a recording: to its start, through its phases, and past clock changes.
 */
#ifndef CAPTURE_SWO_RUN_CONTROL_H
#define CAPTURE_SWO_RUN_CONTROL_H

#include "capture/swo/phase_breakpoints.h"
#include "capture/swo/poller.h"
#include "capture/swo/target/trace_unit.h"
#include "capture/swo/task_watch.h"
#include "capture/swo/trace_input.h"

struct run_control {
    const struct swo_settings *settings;
    const struct capture_plan *plan;
    const struct image *firmware; /* or null */
    struct cortex_m core;
    struct trace_unit trace_unit;
    struct poller poller;
    struct phase_breakpoints breakpoints;
    struct task_watch tasks;
    struct trace_input input;
    struct sink *sink; /* of the step that is under way, or null */

    bool is_paused;
    uint32_t start_address; /* of --start-at, or 0 */
    bool awaits_start;
    bool is_done;
    uint64_t actual_hertz; /* if it was measured, and is not what --cpu-hz says */

    /* The rest is its own. */
    struct cycle_count count;
    bool is_tuned;
    bool runs_once; /* the firmware does not come round to its phases again */
    bool has_told_of_waiting;
    uint64_t round_at_reset;
    uint64_t last_resume;
    uint64_t next_slip;
    uint64_t next_checkup;
    uint64_t checkup_interval;
    uint64_t bytes_at_checkup;
    uint64_t skipped_at_checkup;
};

/* Once the core is attached: flashes, resets, and lets it run. */
bool run_control_launch(struct run_control *control, struct error *error);

/* Takes in trace, and does whatever the core's state calls for. */
bool run_control_step(struct run_control *control, struct error *error);

/* Turns sampling on or off, as `is_paused` and the phases now require. */
bool run_control_apply(struct run_control *control, struct error *error);

/* Turns it off. Afterwards, everything that has happened has been delivered. */
bool run_control_come_to_rest(struct run_control *control, struct error *error);

#endif
