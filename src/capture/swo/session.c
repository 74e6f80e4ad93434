#include "capture/swo/session.h"

#include "capture/openocd/registers.h"
#include "capture/swo/run_control.h"
#include "os/time.h"

#include <elf.h>

#define IDLE_TIME (2 * MILLISECOND)

/* So that --duration does not go on the firmware's start-up, unless that is very long. */
#define LONGEST_WAIT_FOR_START SECOND

struct swo_session {
    struct capture capture;
    struct swo_settings settings;
    struct run_control control;
    bool has_lost_target;
    bool has_failed;
    struct error failure; /* of a pause, for the next step to return */
};

static struct swo_session *session_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct swo_session, capture);
}

/* Any command may be the first to meet an unplugged debug probe, so the cause is sought after. */
static bool explain_failure(struct swo_session *session, struct error *error)
{
    struct cortex_m *core = &session->control.core;
    uint32_t cpuid;

    if (!core->is_attached || cortex_m_read(core, CPUID, &cpuid, IGNORED_ERROR))
        return false;

    session->has_lost_target = true;
    diagnostics_add_gaps(diagnostics_of(session->control.input.catalog),
                         MESSAGE("chip-lost", "the chip was lost, which ended the recording"),
                         "check the debug probe's cable and the board's power, and record again", 1,
                         0);
    if (core->openocd.is_gone)
        return error_advise(error,
                            "what came before is kept; the chip is still set up for tracing");

    error_prefix(
        error,
        "lost contact with the chip: the debug probe was unplugged, or the board lost power");
    return error_advise(error, "what came before is kept; plug it in, and record again");
}

static enum step step_session(struct stream *stream, struct sink *sink, struct error *error)
{
    struct swo_session *session = CONTAINER_OF(stream, struct swo_session, capture.stream);
    struct run_control *control = &session->control;

    control->sink = sink;
    if (session->has_failed)
        *error = session->failure;
    if (session->has_failed || (!control->is_done && !run_control_step(control, error))) {
        explain_failure(session, error);
        return STEP_FAILED;
    }

    bool is_polling = control->settings->polls && !control->poller.must_halt && !control->is_paused;
    return control->is_done ? STEP_END : is_polling ? STEP_BUSY : STEP_IDLE;
}

static void pause_session(struct capture *capture, bool paused)
{
    struct swo_session *session = session_of(capture);

    session->control.is_paused = paused;
    session->has_failed =
        session->has_failed || !run_control_apply(&session->control, &session->failure);
}

/* Each step delivers all that has arrived. */
static bool flush_session(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    (void)to_now;
    return trace_input_deliver(&session_of(capture)->control.input, false, sink, error);
}

/* Harmless a second time. */
static void let_go(struct swo_session *session)
{
    struct run_control *control = &session->control;
    struct error error;

    if (control->core.is_attached && !session->has_lost_target) {
        bool ok = trace_unit_stop(&control->trace_unit, &error) &&
                  trace_unit_drain(&control->trace_unit, &error) &&
                  trace_unit_restore(&control->trace_unit, &error);
        if (!cortex_m_restore(&control->core, &error) || !ok)
            capture_notify(control->plan, "could not put the chip back as it was: %s", error.cause);
    }
    control->core.is_attached = false;
    openocd_close(&control->core.openocd);
}

static bool stop_session(struct capture *capture, struct sink *sink, struct error *error)
{
    struct run_control *control = &session_of(capture)->control;
    struct catalog *catalog = control->input.catalog;

    /* A task may first appear in the last bytes, and only the chip has its name. */
    control->sink = sink;
    if (control->tasks.rtos.kind && !session_of(capture)->has_lost_target)
        run_control_come_to_rest(control, IGNORED_ERROR);
    let_go(session_of(capture));
    phase_breakpoints_judge(&control->breakpoints, diagnostics_of(catalog));
    if (control->count.was_disturbed && control->breakpoints.phases.count)
        diagnostics_warn(diagnostics_of(catalog), "cycle-counter-written",
                         "the firmware writes to DWT_CYCCNT, so phases' cycles may be too few");
    if (control->actual_hertz)
        diagnostics_warn(
            diagnostics_of(catalog), "core-clock-differs",
            "the core ran at {hertz:as}, and not the {asked_hertz:as} that --cpu-hz says",
            control->actual_hertz, rates_figure(control->actual_hertz, "Hz").text,
            control->trace_unit.asked.cpu, rates_figure(control->trace_unit.asked.cpu, "Hz").text);
    if (control->settings->polls)
        metadata_set(metadata_of(catalog), METADATA_SAMPLING, "{method}",
                     control->poller.must_halt ? "by halting the core" : "by reading DWT_PCSR");
    if (control->poller.must_halt)
        diagnostics_warn(diagnostics_of(catalog), "halting-sampler",
                         "this core has no DWT_PCSR, so it was halted for each sample, which "
                         "delays its interrupts");
    return trace_input_finish(&control->input, sink, error);
}

static bool explain_wrong_baud(const struct run_control *control, struct error *error)
{
    const struct trace_unit *trace_unit = &control->trace_unit;

    if (control->actual_hertz) {
        error_set(error, ERROR_TARGET,
                  "the baud is wrong: it was set for --cpu-hz %s, but the core runs at %s",
                  control->settings->cpu_hz, rates_figure(control->actual_hertz, "Hz").text);
        return error_advise(error, "correct --cpu-hz, or leave it out to have the clock measured");
    }
    error_set(error, ERROR_TARGET, "the baud is wrong: what arrives at %s is noise",
              rates_figure(trace_unit->baud, "baud").text);
    return error_advise(error, "if this chip's trace clock is not its core's, give it with "
                               "--trace-hz; for a long wire, lower --baud");
}

static bool verify_session(struct capture *capture, struct error *error)
{
    const struct run_control *control = &session_of(capture)->control;
    const struct swo_decoder *decoder = control->input.decoder;
    bool had_phase =
        phase_breakpoints_any_active(&control->breakpoints) || control->input.catalog->phases.count;

    if (control->breakpoints.phases.count ? !had_phase : control->awaits_start) {
        error_set(error, ERROR_TARGET, "the firmware never reached %s",
                  control->awaits_start ? control->settings->start_at : "any phase");
        return error_advise(error, "if it had already gone past, record with --reset");
    }
    if (swo_decoder_saw_noise(decoder) || (control->actual_hertz && !decoder->bytes))
        return explain_wrong_baud(control, error);

    /* Phases can be shorter than a period, and their cycles are worth having all the same. */
    uint64_t cycles = 0;
    vector_each(phase, &control->input.catalog->phases)
        cycles += phase->cycles;
    bool were_short = control->input.catalog->phases.count &&
                      (control->settings->polls || cycles < 8 * control->trace_unit.periods[1]);
    if (decoder->bytes || were_short || (!control->settings->polls && !control->trace_unit.period))
        return true;

    if (control->settings->polls) {
        error_set(error, ERROR_TARGET, "DWT_PCSR gave no samples");
        return error_advise(error, "the core may be in code whose debugging is not allowed");
    }
    error_set(error, ERROR_TARGET, "the SWO pin is silent: sampling was on, but not one byte came");
    return error_advise(error,
                        "check the wire or solder bridge from the pin to the debug probe, and that "
                        "the firmware leaves the pin alone; --poll needs no pin");
}

static void close_session(struct stream *stream)
{
    struct swo_session *session = CONTAINER_OF(stream, struct swo_session, capture.stream);
    struct run_control *control = &session->control;

    let_go(session);
    vector_free(&control->core.breakpoints);
    phase_breakpoints_free(&control->breakpoints);
    trace_input_free(&control->input);
    free(session);
}

/* What can go wrong before the chip is touched. */
static bool read_settings(struct run_control *control, struct error *error)
{
    const struct swo_settings *settings = control->settings;
    const struct image_cache *images = control->plan->images;

    if (images->given.count && images->given.items[0]->elf)
        control->firmware = images->given.items[0];
    if (control->firmware && control->firmware->machine != EM_ARM) {
        error_set(error, ERROR_MISMATCH, "%s is not a program for a Cortex-M",
                  control->firmware->path);
        return error_advise(error, "pass the firmware's ELF with --elf");
    }

    vector_each(phase, &settings->phases) {
        if (!phase_breakpoints_add(&control->breakpoints, *phase, images, error))
            return false;
    }
    vector_each(variable, &settings->variables) {
        if (!data_trace_add(&control->trace_unit.data_trace, *variable, images, error))
            return false;
    }
    control->breakpoints.repeat =
        settings->repeat ? settings->repeat : !control->plan->has_duration;
    return swo_parse_rates(settings, &control->trace_unit.asked, error) &&
           (!settings->start_at || phase_breakpoints_find_address(images, settings->start_at,
                                                                  &control->start_address, error));
}

static bool take_hold(struct run_control *control, struct error *error)
{
    const struct swo_settings *settings = control->settings;
    struct cortex_m *core = &control->core;
    struct openocd_settings reach = {settings->scripts, settings->commands, settings->openocd,
                                     settings->connect, chip_tpiu_script};

    if (!openocd_open(&core->openocd, &reach, &control->input.arrived, error) ||
        !cortex_m_attach(core, error) ||
        (!control->settings->polls && !trace_unit_take_over(&control->trace_unit, error)) ||
        !task_watch_claim(&control->tasks, &control->trace_unit, &control->input,
                          control->settings->rtos != RTOS_AUTO, error) ||
        !run_control_launch(control, error))
        return false;

    /* Until it starts, nothing is sampled, so nothing is lost for want of a sink. */
    uint64_t limit = time_now() + LONGEST_WAIT_FOR_START;
    while (control->awaits_start && !control->is_done && time_now() < limit) {
        if (!openocd_listen(&core->openocd, IDLE_TIME, error) || !run_control_step(control, error))
            return false;
    }
    return true;
}

struct capture *swo_session_open(const struct swo_settings *given, const struct capture_plan *plan,
                                 struct error *error)
{
    struct rtos rtos;
    if (!rtos_find(&rtos, given->polls ? RTOS_NONE : given->rtos, plan->images, error))
        return NULL;

    struct swo_session *session = memory_new(struct swo_session);
    struct run_control *control = &session->control;
    const struct swo_settings *settings = &session->settings;

    session->settings = *given;
    session->settings.traces_tasks = rtos.kind;
    control->tasks.rtos = rtos;
    control->settings = settings;
    control->plan = plan;
    control->is_paused = plan->starts_paused;
    control->trace_unit = (struct trace_unit){.core = &control->core, .settings = settings};
    trace_input_start(&control->input, settings->polls ? UNIT_SAMPLES : UNIT_CYCLES, plan);
    control->input.prints = settings->prints;
    control->input.segment.flags = SEGMENT_BARE | (swo_is_stamped(settings) ? SEGMENT_STAMPED : 0);
    control->input.is_bounded = settings->phases.count;
    control->input.decoder->samples_type->capabilities |=
        settings->phases.count ? HAS_REPETITIONS : 0;
    session->capture = (struct capture){
        .stream = {.catalog = control->input.catalog, .step = step_session, .close = close_session},
        .idle_time = IDLE_TIME,
        .pause = pause_session,
        .flush = flush_session,
        .stop = stop_session,
        .verify = verify_session,
    };

    if (read_settings(control, error) && take_hold(control, error))
        return &session->capture;

    explain_failure(session, error);
    close_session(&session->capture.stream);
    return NULL;
}
