#include "capture/swo/session.h"

#include "capture/swo/run_control.h"
#include "capture/swo/target/registers.h"

#include <elf.h>

#define IDLE_TIME (2 * MILLISECOND)

/* So that --duration does not go on the firmware's start-up, unless that is very long. */
#define LONGEST_WAIT_FOR_START SECOND

struct session {
    struct capture capture;
    struct pilot pilot;
    bool has_lost_target;
    bool has_failed;
    struct error failure; /* of a pause, for the next step to return */
};

static struct session *session_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct session, capture);
}

/* Any command may be the first to meet an unplugged probe, so the cause is worked out afterwards.
 */
static bool explain_failure(struct session *session, struct error *error)
{
    struct core *core = &session->pilot.core;
    struct error unused;
    uint32_t cpuid;

    if (!core->is_attached || core_read(core, CPUID, &cpuid, &unused))
        return false;

    session->has_lost_target = true;
    catalog_add_gaps(session->pilot.intake.catalog, "the chip was lost, which ended the recording",
                     "check the probe's cable and the board's power, and record again", 1, 0);
    if (core->openocd.is_gone)
        return error_advise(error,
                            "what came before is kept; the chip is still set up for tracing");

    error_prefix(error,
                 "lost contact with the chip: the probe was unplugged, or the board lost power");
    return error_advise(error, "what came before is kept; plug it in, and record again");
}

static enum step step_session(struct stream *stream, struct sink *sink, struct error *error)
{
    struct session *session = CONTAINER_OF(stream, struct session, capture.stream);
    struct pilot *pilot = &session->pilot;

    pilot->sink = sink;
    if (session->has_failed)
        *error = session->failure;
    if (session->has_failed || (!pilot->is_done && !pilot_step(pilot, error))) {
        explain_failure(session, error);
        return STEP_FAILED;
    }

    bool is_polling = pilot->settings->polls && !pilot->poller.must_halt && !pilot->is_paused;
    return pilot->is_done ? STEP_END : is_polling ? STEP_BUSY : STEP_IDLE;
}

static void pause_session(struct capture *capture, bool paused)
{
    struct session *session = session_of(capture);

    session->pilot.is_paused = paused;
    session->has_failed = session->has_failed || !pilot_apply(&session->pilot, &session->failure);
}

/* Each step delivers all that has arrived. */
static bool flush_session(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    (void)to_now;
    return intake_deliver(&session_of(capture)->pilot.intake, false, sink, error);
}

/* Harmless a second time. */
static void let_go(struct session *session)
{
    struct pilot *pilot = &session->pilot;
    struct error error;

    if (pilot->core.is_attached && !session->has_lost_target) {
        bool ok = tracer_stop(&pilot->tracer, &error) && tracer_drain(&pilot->tracer, &error) &&
                  tracer_restore(&pilot->tracer, &error);
        if (!core_restore(&pilot->core, &error) || !ok)
            capture_notify(pilot->plan, "could not put the chip back as it was: %s", error.cause);
    }
    pilot->core.is_attached = false;
    openocd_close(&pilot->core.openocd);
}

static bool stop_session(struct capture *capture, struct sink *sink, struct error *error)
{
    struct pilot *pilot = &session_of(capture)->pilot;
    struct catalog *catalog = pilot->intake.catalog;

    let_go(session_of(capture));
    watch_judge(&pilot->watch, catalog);
    if (pilot->count.was_disturbed && pilot->watch.phases.count)
        catalog_warn(catalog,
                     "the firmware writes to DWT_CYCCNT, so phases' cycles may be too few");
    if (pilot->actual_hertz)
        catalog_warn(catalog, "the core ran at %s, and not the %s that --cpu-hz says",
                     rates_figure(pilot->actual_hertz, "Hz").text,
                     rates_figure(pilot->tracer.asked.cpu, "Hz").text);
    if (pilot->settings->polls)
        catalog_set_fact(catalog, "sampling", "%s",
                         pilot->poller.must_halt ? "by halting the core" : "by reading DWT_PCSR");
    if (pilot->poller.must_halt)
        catalog_warn(catalog, "this core has no DWT_PCSR, so it was halted for each sample, which "
                              "delays its interrupts");
    return intake_finish(&pilot->intake, sink, error);
}

static bool explain_wrong_baud(const struct pilot *pilot, struct error *error)
{
    const struct tracer *tracer = &pilot->tracer;

    if (pilot->actual_hertz) {
        error_set(error, "the baud is wrong: it was set for --cpu-hz %s, but the core runs at %s",
                  pilot->settings->cpu_hz, rates_figure(pilot->actual_hertz, "Hz").text);
        return error_advise(error, "correct --cpu-hz, or leave it out to have the clock measured");
    }
    error_set(error, "the baud is wrong: what arrives at %s is noise",
              rates_figure(tracer->baud, "baud").text);
    return error_advise(error, "if this chip's trace clock is not its core's, give it with "
                               "--trace-hz; for a long wire, lower --baud");
}

static bool verify_session(struct capture *capture, struct error *error)
{
    const struct pilot *pilot = &session_of(capture)->pilot;
    const struct decoder *decoder = pilot->intake.decoder;
    bool had_phase = watch_is_in_phase(&pilot->watch) || pilot->intake.catalog->phases.count;

    if (pilot->watch.phases.count ? !had_phase : pilot->awaits_start) {
        error_set(error, "the firmware never reached %s",
                  pilot->awaits_start ? pilot->settings->start_at : "any phase");
        return error_advise(error, "if it had already gone past, record with --reset");
    }
    if (decoder_saw_noise(decoder) || (pilot->actual_hertz && !decoder->bytes))
        return explain_wrong_baud(pilot, error);

    /* Phases can be shorter than a period, and their cycles are worth having all the same. */
    uint64_t cycles = 0;
    vector_each(phase, &pilot->intake.catalog->phases)
        cycles += phase->cycles;
    bool were_short = pilot->intake.catalog->phases.count &&
                      (pilot->settings->polls || cycles < 8 * pilot->tracer.periods[1]);
    if (decoder->bytes || were_short || (!pilot->settings->polls && !pilot->tracer.period))
        return true;

    if (pilot->settings->polls) {
        error_set(error, "DWT_PCSR gave no samples");
        return error_advise(error, "the core may be in code whose debugging is not allowed");
    }
    error_set(error, "the SWO pin is silent: sampling was on, but not one byte came");
    return error_advise(error,
                        "check the wire or solder bridge from the pin to the probe, and that "
                        "the firmware leaves the pin alone; --poll needs no pin");
}

static void close_session(struct stream *stream)
{
    struct session *session = CONTAINER_OF(stream, struct session, capture.stream);
    struct pilot *pilot = &session->pilot;

    let_go(session);
    vector_free(&pilot->core.breakpoints);
    watch_free(&pilot->watch);
    poller_free(&pilot->poller);
    intake_free(&pilot->intake);
    free(session);
}

/* What can go wrong before the chip is touched. */
static bool read_settings(struct pilot *pilot, struct error *error)
{
    const struct swo_settings *settings = pilot->settings;
    const struct library *library = pilot->plan->library;

    if (library->given.count && library->given.items[0]->elf)
        pilot->firmware = library->given.items[0];
    if (pilot->firmware && pilot->firmware->machine != EM_ARM) {
        error_set(error, "%s is not a program for a Cortex-M", pilot->firmware->path);
        return error_advise(error, "pass the firmware's ELF with --elf");
    }

    vector_each(phase, &settings->phases) {
        if (!watch_add(&pilot->watch, *phase, library, error))
            return false;
    }
    pilot->watch.repeat = settings->repeat ? settings->repeat : !pilot->plan->has_duration;
    return settings_parse_rates(settings, &pilot->tracer.asked, error) &&
           (!settings->start_at ||
            watch_find_address(library, settings->start_at, &pilot->start_address, error));
}

static bool take_hold(struct pilot *pilot, struct error *error)
{
    struct core *core = &pilot->core;

    if (!openocd_open(&core->openocd, pilot->settings, &pilot->intake.arrived, error) ||
        !core_attach(core, error) ||
        (!pilot->settings->polls && !tracer_take_over(&pilot->tracer, error)) ||
        !pilot_launch(pilot, error))
        return false;

    /* Until it starts, nothing is sampled, so nothing is lost for want of a sink. */
    uint64_t limit = units_now() + LONGEST_WAIT_FOR_START;
    while (pilot->awaits_start && !pilot->is_done && units_now() < limit) {
        if (!openocd_listen(&core->openocd, IDLE_TIME, error) || !pilot_step(pilot, error))
            return false;
    }
    return true;
}

struct capture *session_open(const struct swo_settings *settings, const struct capture_plan *plan,
                             struct error *error)
{
    struct session *session = memory_new(struct session);
    struct pilot *pilot = &session->pilot;

    pilot->settings = settings;
    pilot->plan = plan;
    pilot->is_paused = plan->starts_paused;
    pilot->tracer = (struct tracer){.core = &pilot->core, .settings = settings};
    intake_start(&pilot->intake, settings->polls ? UNIT_SAMPLES : UNIT_CYCLES, plan->library);
    pilot->intake.stretch.flags =
        STRETCH_BARE | (settings->traces_exceptions ? STRETCH_STAMPED : 0);
    pilot->intake.is_bounded = settings->phases.count;
    pilot->intake.catalog->offers |= settings->phases.count ? OFFERS_REPETITIONS : 0;
    session->capture = (struct capture){
        .stream = {.catalog = pilot->intake.catalog, .step = step_session, .close = close_session},
        .idle_time = IDLE_TIME,
        .pause = pause_session,
        .flush = flush_session,
        .stop = stop_session,
        .verify = verify_session,
    };

    if (read_settings(pilot, error) && take_hold(pilot, error))
        return &session->capture;

    explain_failure(session, error);
    close_session(&session->capture.stream);
    return NULL;
}
