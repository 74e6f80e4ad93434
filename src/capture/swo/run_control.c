#include "capture/swo/run_control.h"

#include "os/time.h"
#include "symbols/exception_frame.h"

/* Each slip is one more independent look at a loop that keeps step with the sampler. */
#define SLIP_INTERVAL (4 * MILLISECOND)
#define CHECKUP_INTERVAL (100 * MILLISECOND)
#define LONGEST_CHECKUP_INTERVAL (10 * SECOND)
#define NOISY_PART 20 /* one byte skipped in this many */
#define FULL_USB 0.9  /* of which commands take the rest */

/* Firmware that has reached no breakpoint in this long is taken not to be heading for one. */
#define PATIENCE (2 * SECOND)

/* A handler's return address is in the frame that the processor stacked. */
#define STACKED_PC_OFFSET 24

static bool has_phases(const struct run_control *control)
{
    return control->breakpoints.phases.count;
}

static bool wants_samples(const struct run_control *control)
{
    return !control->is_paused && !control->awaits_start &&
           (!has_phases(control) || phase_breakpoints_any_active(&control->breakpoints));
}

static bool deliver(struct run_control *control, bool is_at_rest, struct error *error)
{
    if (!trace_input_deliver(&control->input, is_at_rest, control->sink, error))
        return false;

    task_watch_name(&control->tasks, &control->core, &control->input);
    return true;
}

bool run_control_come_to_rest(struct run_control *control, struct error *error)
{
    return trace_unit_stop(&control->trace_unit, error) &&
           trace_unit_drain(&control->trace_unit, error) && deliver(control, true, error);
}

bool run_control_apply(struct run_control *control, struct error *error)
{
    struct trace_unit *trace_unit = &control->trace_unit;

    if (!wants_samples(control) || !control->is_tuned)
        return trace_unit_stop(trace_unit, error);
    if (trace_unit->is_sampling)
        return true;

    trace_input_mark_time(&control->input);
    control->next_checkup = time_now() + CHECKUP_INTERVAL;
    bool ok = task_watch_start(&control->tasks, trace_unit, &control->input, error);
    control->input.segment.period = trace_unit->period;
    return ok;
}

static void describe_usb(const struct trace_unit *trace_unit, struct catalog *catalog)
{
    uint64_t capacity = trace_unit->usb_bytes;
    if (!capacity)
        return;

    metadata_set(metadata_of(catalog), METADATA_USB, "{bytes:size} a second", capacity);
    if ((double)trace_unit->sample_bytes > FULL_USB * (double)capacity)
        diagnostics_warn(
            diagnostics_of(catalog), "swo-probe-slow",
            "samples take {bytes:size} a second, and the debug probe passes on at most "
            "{most_bytes:size}, so some may be lost and totals too low; {}",
            trace_unit->sample_bytes, capacity,
            trace_unit->periods[0] < RATES_MOST_TAPS * RATES_LONG_TAP
                ? "raise --period, or leave it out"
                : "the chip has no longer period, so use a faster debug probe or --poll");
}

static void describe_link(const struct run_control *control)
{
    const struct trace_unit *trace_unit = &control->trace_unit;
    struct catalog *catalog = control->input.catalog;
    AUTO_FREE char *clock = text_format("%s%s", rates_figure(trace_unit->hertz, "Hz").text,
                                        trace_unit->asked.cpu ? "" : " (measured)");
    AUTO_FREE char *periods = text_copy(units_count(trace_unit->periods[0]).text);

    if (trace_unit->periods[1] != trace_unit->periods[0])
        text_append(&periods, " or ", units_count(trace_unit->periods[1]).text);
    metadata_set(metadata_of(catalog), METADATA_CLOCK, "{hertz:as}", trace_unit->hertz, clock);
    metadata_set(metadata_of(catalog), METADATA_LINK, "{baud:as}", trace_unit->baud,
                 rates_figure(trace_unit->baud, "baud").text);
    metadata_set(metadata_of(catalog), METADATA_PERIOD, "{cycles:as}{other_cycles:as}",
                 trace_unit->periods[0], periods, trace_unit->periods[1], " cycles");
    describe_usb(trace_unit, catalog);
    capture_notify(control->plan, "core at %s, SWO at %s, a sample every %s cycles", clock,
                   rates_figure(trace_unit->baud, "baud").text, periods);
}

/* With sampling off. */
static bool tune(struct run_control *control, uint64_t hertz, struct error *error)
{
    uint64_t before = control->trace_unit.hertz;
    bool has_changed = before && !cycle_counter_agrees(hertz, before);
    if (control->is_tuned && !has_changed)
        return true;
    if (!trace_unit_tune(&control->trace_unit, has_changed || !before ? hertz : before, error))
        return false;

    bool is_news = has_changed &&
                   diagnostics_warn(diagnostics_of(control->input.catalog), "core-clock-changed",
                                    "the core's clock changed from {old_hertz:as} to {hertz:as}; "
                                    "shares are of cycles, not of time",
                                    before, rates_figure(before, "Hz").text, hertz,
                                    rates_figure(hertz, "Hz").text);
    if (!before || is_news)
        describe_link(control);
    control->input.segment.hertz = control->trace_unit.hertz;
    control->is_tuned = true;
    return true;
}

/* `known` remembers the clock at this point of the firmware. */
static bool tune_here(struct run_control *control, uint64_t *known, struct error *error)
{
    struct cortex_m *core = &control->core;

    if (control->settings->polls)
        return true;
    if (control->trace_unit.asked.cpu)
        return tune(control, control->trace_unit.asked.cpu, error);
    if (*known)
        return tune(control, *known, error);
    if (!core->is_halted)
        return cycle_counter_measure(core, known, error) && tune(control, *known, error);

    /* The cycles of the measurement are nobody's. */
    bool ok = cycle_counter_measure_in_place(core, control->firmware, known, error);
    control->count.last_time = 0;
    return ok && cycle_counter_count(core, &control->count, error) && tune(control, *known, error);
}

static bool run_on(struct run_control *control, struct error *error)
{
    AUTO_FREE id_list addresses = {0};

    if (control->awaits_start)
        vector_push(&addresses, control->start_address);
    else
        phase_breakpoints_addresses(&control->breakpoints, &addresses);

    bool ok = cortex_m_break_at(&control->core, &addresses, error) &&
              run_control_apply(control, error) && cortex_m_resume(&control->core, error);
    control->last_resume = time_now();
    return ok;
}

static bool find_return(struct cortex_m *core, struct arrival *arrival, struct error *error)
{
    uint32_t link;
    if (!cortex_m_get(core, "lr", &link, error))
        return false;

    arrival->return_address = link & ~1U;
    if (!exception_is_return(link))
        return true;

    uint32_t frame = 0;
    bool ok =
        cortex_m_get(core, exception_uses_process_stack(link) ? "psp" : "msp", &frame, error) &&
        cortex_m_read(core, frame + STACKED_PC_OFFSET, &arrival->return_address, error);
    arrival->stack = frame;
    arrival->is_in_handler = true;
    return ok;
}

static bool begin_runs(struct run_control *control, struct arrival *arrival, struct error *error)
{
    for (struct phase_breakpoint *phase;
         (phase = phase_breakpoints_waiting_at(&control->breakpoints, arrival->pc));) {
        if (!tune_here(control, &phase->hertz, error) ||
            !find_return(&control->core, arrival, error) ||
            (control->is_tuned && !trace_unit_shift(&control->trace_unit, &control->count, error)))
            return false;

        arrival->time = trace_input_mark_time(&control->input);
        phase_breakpoint_begin_run(phase, arrival);
    }
    return true;
}

static bool arrive(struct run_control *control, struct arrival *arrival, struct error *error);

/* A core does not stop at a breakpoint that it is resumed from. */
static bool set_off(struct run_control *control, struct error *error)
{
    struct arrival arrival = {0};

    control->awaits_start = control->start_address;
    if (!control->core.is_halted)
        return run_on(control, error);
    return cortex_m_get(&control->core, "pc", &arrival.pc, error) &&
           arrive(control, &arrival, error);
}

static bool restart(struct run_control *control, struct error *error)
{
    control->round_at_reset = phase_breakpoints_rounds(&control->breakpoints);
    control->is_tuned = false;
    control->count.last_time = 0;
    return cortex_m_reset(&control->core, error) && set_off(control, error);
}

static bool can_restart(const struct run_control *control)
{
    return (control->settings->resets || control->settings->flashes) &&
           !phase_breakpoints_any_active(&control->breakpoints) &&
           phase_breakpoints_rounds(&control->breakpoints) > control->round_at_reset;
}

static bool arrive(struct run_control *control, struct arrival *arrival, struct error *error)
{
    struct phase_breakpoints *breakpoints = &control->breakpoints;

    if (!cortex_m_get(&control->core, "sp", &arrival->stack, error) ||
        !cycle_counter_count(&control->core, &control->count, error) ||
        !run_control_come_to_rest(control, error))
        return false;

    arrival->cycles = control->count.cycles;
    arrival->time = trace_input_mark_time(&control->input);
    phase_breakpoints_end_runs(breakpoints, arrival, control->input.catalog);
    control->is_done =
        breakpoints->repeat && phase_breakpoints_rounds(breakpoints) >= breakpoints->repeat;
    if (control->is_done)
        return true;
    if (control->runs_once && can_restart(control))
        return restart(control, error);

    if (control->awaits_start && arrival->pc == control->start_address) {
        control->awaits_start = false;
        if (!has_phases(control) && !tune_here(control, &(uint64_t){0}, error))
            return false;
    }
    return (control->awaits_start || begin_runs(control, arrival, error)) && run_on(control, error);
}

static bool take_halt(struct run_control *control, bool is_ours, struct error *error)
{
    struct arrival arrival = {0};
    if (!cortex_m_get(&control->core, "pc", &arrival.pc, error))
        return false;

    if (id_list_has(&control->core.breakpoints, arrival.pc))
        return arrive(control, &arrival, error);
    if (is_ours)
        return cortex_m_resume(&control->core, error);

    cortex_m_note_halt(&control->core, arrival.pc, diagnostics_of(control->input.catalog));
    control->is_done = true;
    return true;
}

/* Leaves sampling off, and in a phase the core halted. A clock that is unsteady gives no news. */
static bool measure_again(struct run_control *control, uint64_t *hertz, struct error *error)
{
    struct cortex_m *core = &control->core;

    /* In a phase, the core could run past its end or stop at it while it was being timed. */
    if (has_phases(control) &&
        (!cortex_m_halt(core, error) || !cycle_counter_count(core, &control->count, error)))
        return false;
    if (!run_control_come_to_rest(control, error))
        return false;

    if (has_phases(control))
        cycle_counter_measure_in_place(core, control->firmware, hertz, IGNORED_ERROR);
    else
        cycle_counter_measure(core, hertz, IGNORED_ERROR);
    control->count.last_time = 0;
    return cycle_counter_count(core, &control->count, error);
}

static bool follow_clock(struct run_control *control, uint64_t hertz, struct error *error)
{
    if (cycle_counter_agrees(hertz, control->trace_unit.hertz)) {
        if (!control->input.decoder->bytes && control->checkup_interval == CHECKUP_INTERVAL)
            capture_notify(control->plan, "nothing has come from the SWO pin so far");
        return true;
    }

    diagnostics_add_gaps(
        diagnostics_of(control->input.catalog),
        MESSAGE("swo-wrong-baud", "the baud did not fit the core's clock, so samples were lost"),
        "start after the firmware sets its clock, with --start-at or --phase", 1, 0);
    if (!control->trace_unit.asked.cpu)
        return tune(control, hertz, error);

    if (!control->actual_hertz)
        capture_notify(control->plan, "the core is running at about %s, not at --cpu-hz",
                       rates_figure(hertz, "Hz").text);
    control->actual_hertz = hertz;
    return true;
}

/* A baud that no longer fits the clock brings noise, or nothing. */
static bool check_up(struct run_control *control, struct error *error)
{
    const struct swo_decoder *decoder = control->input.decoder;
    uint64_t bytes = decoder->bytes - control->bytes_at_checkup;
    uint64_t skipped = decoder->skipped_bytes - control->skipped_at_checkup;
    uint64_t hertz = control->trace_unit.hertz;
    bool is_healthy = bytes && skipped <= bytes / NOISY_PART;

    if (!is_healthy &&
        (!measure_again(control, &hertz, error) || !follow_clock(control, hertz, error) ||
         !run_control_apply(control, error) ||
         (control->core.is_halted && !take_halt(control, true, error))))
        return false;

    control->checkup_interval = is_healthy
                                    ? CHECKUP_INTERVAL
                                    : MIN(4 * control->checkup_interval, LONGEST_CHECKUP_INTERVAL);
    control->next_checkup = time_now() + control->checkup_interval;
    control->bytes_at_checkup = decoder->bytes;
    control->skipped_at_checkup = decoder->skipped_bytes;
    return true;
}

static bool tend_sampler(struct run_control *control, struct error *error)
{
    struct trace_unit *trace_unit = &control->trace_unit;

    if (time_now() >= control->next_checkup)
        return check_up(control, error);
    if (has_phases(control) || time_now() < control->next_slip)
        return true;

    bool ok = trace_unit_slip(trace_unit, error) && deliver(control, false, error);
    control->input.segment.period = trace_unit->period;
    control->next_slip = time_now() + SLIP_INTERVAL;
    return ok;
}

static bool await_breakpoint(struct run_control *control, struct error *error)
{
    if (time_now() - control->last_resume < PATIENCE)
        return true;

    if (can_restart(control)) {
        control->runs_once = true;
        return run_control_come_to_rest(control, error) && restart(control, error);
    }
    if (!control->has_told_of_waiting)
        capture_notify(control->plan, "waiting for the firmware to reach %s%s",
                       control->awaits_start ? control->settings->start_at : "a phase",
                       control->settings->resets || control->settings->flashes
                           ? "; Ctrl-C gives up"
                           : "; if it has gone past, record with --reset");
    control->has_told_of_waiting = true;
    return true;
}

static bool take_polled_samples(struct run_control *control, struct error *error)
{
    bool ok = poller_sample(&control->poller, &control->core, &control->input.arrived, error) &&
              deliver(control, true, error);

    return ok && (!control->core.is_halted || take_halt(control, control->poller.must_halt, error));
}

bool run_control_step(struct run_control *control, struct error *error)
{
    struct cortex_m *core = &control->core;

    /* Reading the counter also shows at once that the debug probe has gone; polling does not. */
    if (!cortex_m_poll(core, error) || !cycle_counter_count(core, &control->count, error))
        return false;
    if (core->is_halted)
        return take_halt(control, false, error);
    if (!deliver(control, false, error))
        return false;

    if (control->awaits_start ||
        (has_phases(control) && !phase_breakpoints_any_active(&control->breakpoints)))
        return await_breakpoint(control, error);
    if (control->is_paused)
        return true;
    return control->settings->polls ? take_polled_samples(control, error)
                                    : tend_sampler(control, error);
}

bool run_control_launch(struct run_control *control, struct error *error)
{
    const struct swo_settings *settings = control->settings;
    struct cortex_m *core = &control->core;

    control->checkup_interval = CHECKUP_INTERVAL;
    if (settings->flashes
            ? !cortex_m_flash(core, control->firmware, error)
            : (control->firmware && !cortex_m_check_image(core, control->firmware, error)) ||
                  (settings->resets && !cortex_m_reset(core, error)))
        return false;
    if (settings->flashes || settings->resets)
        core->was_halted = false;

    if (control->start_address || has_phases(control))
        return set_off(control, error);

    /* With no clock given, the firmware runs unsampled until its clock has held steady. */
    return (control->trace_unit.asked.cpu || cortex_m_resume(core, error)) &&
           tune_here(control, &(uint64_t){0}, error) && run_on(control, error);
}
