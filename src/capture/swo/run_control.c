#include "capture/swo/run_control.h"

#include "symbols/exception_frame.h"

#include <inttypes.h>

/* Each slip is one more independent look at a loop that keeps step with the sampler. */
#define SLIP_INTERVAL (4 * MILLISECOND)
#define CHECKUP_INTERVAL (100 * MILLISECOND)
#define LONGEST_CHECKUP_INTERVAL (10 * SECOND)
#define NOISY_PART 20 /* one byte skipped in this many */

/* Firmware that has reached no breakpoint in this long is taken not to be heading for one. */
#define PATIENCE (2 * SECOND)

/* A handler's return address is in the frame that the processor stacked. */
#define STACKED_PC_OFFSET 24

static bool has_phases(const struct pilot *pilot)
{
    return pilot->watch.phases.count;
}

static bool wants_samples(const struct pilot *pilot)
{
    return !pilot->is_paused && !pilot->awaits_start &&
           (!has_phases(pilot) || watch_is_in_phase(&pilot->watch));
}

static bool deliver(struct pilot *pilot, bool is_at_rest, struct error *error)
{
    return intake_deliver(&pilot->intake, is_at_rest, pilot->sink, error);
}

/* Afterwards, everything that has happened has been delivered. */
static bool come_to_rest(struct pilot *pilot, struct error *error)
{
    return tracer_stop(&pilot->tracer, error) && tracer_drain(&pilot->tracer, error) &&
           deliver(pilot, true, error);
}

bool pilot_apply(struct pilot *pilot, struct error *error)
{
    struct tracer *tracer = &pilot->tracer;

    if (!wants_samples(pilot) || !pilot->is_tuned)
        return tracer_stop(tracer, error);
    if (tracer->is_sampling)
        return true;

    intake_mark_time(&pilot->intake);
    pilot->next_checkup = units_now() + CHECKUP_INTERVAL;
    bool ok = tracer_start(tracer, error);
    pilot->intake.stretch.period = tracer->period;
    return ok;
}

static void describe_link(const struct pilot *pilot)
{
    const struct tracer *tracer = &pilot->tracer;
    struct catalog *catalog = pilot->intake.catalog;
    char *clock = text_format("%s%s", rates_figure(tracer->hertz, "Hz").text,
                              tracer->asked.cpu ? "" : " (measured)");
    char *periods = text_copy(units_count(tracer->periods[0]).text);

    if (tracer->periods[1] != tracer->periods[0])
        text_append(&periods, " or ", units_count(tracer->periods[1]).text);
    catalog_set_fact(catalog, "clock", "%s", clock);
    catalog_set_fact(catalog, "link", "%s", rates_figure(tracer->baud, "baud").text);
    catalog_set_fact(catalog, "period", "%s cycles", periods);
    capture_notify(pilot->plan, "core at %s, SWO at %s, a sample every %s cycles", clock,
                   rates_figure(tracer->baud, "baud").text, periods);
    free(periods);
    free(clock);
}

/* With sampling off. */
static bool tune(struct pilot *pilot, uint64_t hertz, struct error *error)
{
    uint64_t before = pilot->tracer.hertz;
    bool has_changed = before && !clock_agrees(hertz, before);
    if (pilot->is_tuned && !has_changed)
        return true;
    if (!tracer_tune(&pilot->tracer, has_changed || !before ? hertz : before, error))
        return false;

    size_t warnings = pilot->intake.catalog->warnings.count;
    if (has_changed)
        catalog_warn(pilot->intake.catalog,
                     "the core's clock changed from %s to %s; shares are of cycles, not of time",
                     rates_figure(before, "Hz").text, rates_figure(hertz, "Hz").text);
    if (!before || pilot->intake.catalog->warnings.count != warnings)
        describe_link(pilot);
    pilot->intake.stretch.hertz = pilot->tracer.hertz;
    pilot->is_tuned = true;
    return true;
}

/* `known` remembers the clock at this point of the firmware. */
static bool tune_here(struct pilot *pilot, uint64_t *known, struct error *error)
{
    struct core *core = &pilot->core;

    if (pilot->settings->polls)
        return true;
    if (pilot->tracer.asked.cpu)
        return tune(pilot, pilot->tracer.asked.cpu, error);
    if (*known)
        return tune(pilot, *known, error);
    if (!core->is_halted)
        return clock_measure(core, known, error) && tune(pilot, *known, error);

    /* The cycles of the measurement are nobody's. */
    bool ok = clock_measure_in_place(core, pilot->firmware, known, error);
    pilot->count.last_time = 0;
    return ok && clock_count(core, &pilot->count, error) && tune(pilot, *known, error);
}

static bool run_on(struct pilot *pilot, struct error *error)
{
    id_list addresses = {0};

    if (pilot->awaits_start)
        vector_push(&addresses, pilot->start_address);
    else
        watch_breakpoints(&pilot->watch, &addresses);

    bool ok = core_break_at(&pilot->core, &addresses, error) && pilot_apply(pilot, error) &&
              core_resume(&pilot->core, error);
    pilot->last_resume = units_now();
    vector_free(&addresses);
    return ok;
}

static bool find_return(struct core *core, struct arrival *arrival, struct error *error)
{
    uint32_t link;
    if (!core_get(core, "lr", &link, error))
        return false;

    arrival->return_address = link & ~1U;
    if (!exception_is_return(link))
        return true;

    uint32_t frame = 0;
    bool ok = core_get(core, exception_uses_process_stack(link) ? "psp" : "msp", &frame, error) &&
              core_read(core, frame + STACKED_PC_OFFSET, &arrival->return_address, error);
    arrival->stack = frame;
    arrival->is_in_handler = true;
    return ok;
}

static bool begin_runs(struct pilot *pilot, struct arrival *arrival, struct error *error)
{
    for (struct watched_phase *phase; (phase = watch_next_at(&pilot->watch, arrival->pc));) {
        if (!tune_here(pilot, &phase->hertz, error) || !find_return(&pilot->core, arrival, error) ||
            (pilot->is_tuned && !tracer_shift(&pilot->tracer, &pilot->count, error)))
            return false;

        arrival->time = intake_mark_time(&pilot->intake);
        watch_begin_run(phase, arrival);
    }
    return true;
}

static bool arrive(struct pilot *pilot, struct arrival *arrival, struct error *error);

/* A core does not stop at a breakpoint that it is resumed from. */
static bool set_off(struct pilot *pilot, struct error *error)
{
    struct arrival arrival = {0};

    pilot->awaits_start = pilot->start_address;
    if (!pilot->core.is_halted)
        return run_on(pilot, error);
    return core_get(&pilot->core, "pc", &arrival.pc, error) && arrive(pilot, &arrival, error);
}

static bool restart(struct pilot *pilot, struct error *error)
{
    pilot->round_at_reset = watch_rounds(&pilot->watch);
    pilot->is_tuned = false;
    pilot->count.last_time = 0;
    return core_reset(&pilot->core, error) && set_off(pilot, error);
}

static bool can_restart(const struct pilot *pilot)
{
    return (pilot->settings->resets || pilot->settings->flashes) &&
           !watch_is_in_phase(&pilot->watch) && watch_rounds(&pilot->watch) > pilot->round_at_reset;
}

static bool arrive(struct pilot *pilot, struct arrival *arrival, struct error *error)
{
    struct watch *watch = &pilot->watch;

    if (!core_get(&pilot->core, "sp", &arrival->stack, error) ||
        !clock_count(&pilot->core, &pilot->count, error) || !come_to_rest(pilot, error))
        return false;

    arrival->cycles = pilot->count.cycles;
    arrival->time = intake_mark_time(&pilot->intake);
    watch_end_runs(watch, arrival, pilot->intake.catalog);
    pilot->is_done = watch->repeat && watch_rounds(watch) >= watch->repeat;
    if (pilot->is_done)
        return true;
    if (pilot->runs_once && can_restart(pilot))
        return restart(pilot, error);

    if (pilot->awaits_start && arrival->pc == pilot->start_address) {
        pilot->awaits_start = false;
        if (!has_phases(pilot) && !tune_here(pilot, &(uint64_t){0}, error))
            return false;
    }
    return (pilot->awaits_start || begin_runs(pilot, arrival, error)) && run_on(pilot, error);
}

static bool take_halt(struct pilot *pilot, bool is_ours, struct error *error)
{
    struct arrival arrival = {0};
    if (!core_get(&pilot->core, "pc", &arrival.pc, error))
        return false;

    if (id_list_has(&pilot->core.breakpoints, arrival.pc))
        return arrive(pilot, &arrival, error);
    if (is_ours)
        return core_resume(&pilot->core, error);

    catalog_warn(pilot->intake.catalog,
                 "the core halted at 0x%08" PRIx32 ", which ended the recording: at a BKPT "
                 "instruction, after a lockup, or for another debugger",
                 arrival.pc);
    pilot->core.was_halted = true;
    pilot->is_done = true;
    return true;
}

/* Leaves sampling off, and in a phase the core halted. A clock that is unsteady gives no news. */
static bool measure_again(struct pilot *pilot, uint64_t *hertz, struct error *error)
{
    struct core *core = &pilot->core;
    struct error unsteady;

    /* In a phase, the core could run past its end or stop at it while it was being timed. */
    if (has_phases(pilot) && (!core_halt(core, error) || !clock_count(core, &pilot->count, error)))
        return false;
    if (!come_to_rest(pilot, error))
        return false;

    if (has_phases(pilot))
        clock_measure_in_place(core, pilot->firmware, hertz, &unsteady);
    else
        clock_measure(core, hertz, &unsteady);
    pilot->count.last_time = 0;
    return clock_count(core, &pilot->count, error);
}

static bool follow_clock(struct pilot *pilot, uint64_t hertz, struct error *error)
{
    if (clock_agrees(hertz, pilot->tracer.hertz)) {
        if (!pilot->intake.decoder->bytes && pilot->checkup_interval == CHECKUP_INTERVAL)
            capture_notify(pilot->plan, "nothing has come from the SWO pin so far");
        return true;
    }

    catalog_add_gaps(pilot->intake.catalog,
                     "the baud did not fit the core's clock, so samples were lost",
                     "start after the firmware sets its clock, with --start-at or --phase", 1, 0);
    if (!pilot->tracer.asked.cpu)
        return tune(pilot, hertz, error);

    if (!pilot->actual_hertz)
        capture_notify(pilot->plan, "the core is running at about %s, not at --cpu-hz",
                       rates_figure(hertz, "Hz").text);
    pilot->actual_hertz = hertz;
    return true;
}

/* A baud that no longer fits the clock brings noise, or nothing. */
static bool check_up(struct pilot *pilot, struct error *error)
{
    const struct decoder *decoder = pilot->intake.decoder;
    uint64_t bytes = decoder->bytes - pilot->bytes_at_checkup;
    uint64_t skipped = decoder->skipped_bytes - pilot->skipped_at_checkup;
    uint64_t hertz = pilot->tracer.hertz;
    bool is_healthy = bytes && skipped <= bytes / NOISY_PART;

    if (!is_healthy &&
        (!measure_again(pilot, &hertz, error) || !follow_clock(pilot, hertz, error) ||
         !pilot_apply(pilot, error) || (pilot->core.is_halted && !take_halt(pilot, true, error))))
        return false;

    pilot->checkup_interval =
        is_healthy ? CHECKUP_INTERVAL : MIN(4 * pilot->checkup_interval, LONGEST_CHECKUP_INTERVAL);
    pilot->next_checkup = units_now() + pilot->checkup_interval;
    pilot->bytes_at_checkup = decoder->bytes;
    pilot->skipped_at_checkup = decoder->skipped_bytes;
    return true;
}

static bool tend_sampler(struct pilot *pilot, struct error *error)
{
    struct tracer *tracer = &pilot->tracer;

    if (units_now() >= pilot->next_checkup)
        return check_up(pilot, error);
    if (has_phases(pilot) || units_now() < pilot->next_slip)
        return true;

    bool ok = tracer_slip(tracer, error) && deliver(pilot, false, error);
    pilot->intake.stretch.period = tracer->period;
    pilot->next_slip = units_now() + SLIP_INTERVAL;
    return ok;
}

static bool await_breakpoint(struct pilot *pilot, struct error *error)
{
    if (units_now() - pilot->last_resume < PATIENCE)
        return true;

    if (can_restart(pilot)) {
        pilot->runs_once = true;
        return come_to_rest(pilot, error) && restart(pilot, error);
    }
    if (!pilot->has_told_of_waiting)
        capture_notify(pilot->plan, "waiting for the firmware to reach %s%s",
                       pilot->awaits_start ? pilot->settings->start_at : "a phase",
                       pilot->settings->resets || pilot->settings->flashes
                           ? "; Ctrl-C gives up"
                           : "; if it has gone past, record with --reset");
    pilot->has_told_of_waiting = true;
    return true;
}

static bool take_polled_samples(struct pilot *pilot, struct error *error)
{
    bool ok = poller_sample(&pilot->poller, &pilot->core, &pilot->intake.arrived, error) &&
              deliver(pilot, true, error);

    return ok && (!pilot->core.is_halted || take_halt(pilot, pilot->poller.must_halt, error));
}

bool pilot_step(struct pilot *pilot, struct error *error)
{
    struct core *core = &pilot->core;

    /* Reading the counter also shows at once that a probe has gone, which polling does not. */
    if (!core_poll(core, error) || !clock_count(core, &pilot->count, error))
        return false;
    if (core->is_halted)
        return take_halt(pilot, false, error);
    if (!deliver(pilot, false, error))
        return false;

    if (pilot->awaits_start || (has_phases(pilot) && !watch_is_in_phase(&pilot->watch)))
        return await_breakpoint(pilot, error);
    if (pilot->is_paused)
        return true;
    return pilot->settings->polls ? take_polled_samples(pilot, error) : tend_sampler(pilot, error);
}

bool pilot_launch(struct pilot *pilot, struct error *error)
{
    const struct swo_settings *settings = pilot->settings;
    struct core *core = &pilot->core;

    pilot->checkup_interval = CHECKUP_INTERVAL;
    if (settings->flashes ? !core_flash(core, pilot->firmware, error)
                          : (pilot->firmware && !core_check_image(core, pilot->firmware, error)) ||
                                (settings->resets && !core_reset(core, error)))
        return false;
    if (settings->flashes || settings->resets)
        core->was_halted = false;

    if (pilot->start_address || has_phases(pilot))
        return set_off(pilot, error);

    /* With no clock given, the firmware runs unsampled until its clock has held steady. */
    return (pilot->tracer.asked.cpu || core_resume(core, error)) &&
           tune_here(pilot, &(uint64_t){0}, error) && run_on(pilot, error);
}
