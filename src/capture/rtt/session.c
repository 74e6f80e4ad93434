#include "capture/rtt/session.h"

#include "capture/openocd/registers.h"
#include "capture/openocd/usb_link.h"
#include "capture/rtt/link.h"
#include "decode/coresight/rates.h"
#include "decode/rtt/decoder.h"
#include "os/time.h"
#include "symbols/names.h"

#include <elf.h>

#define IDLE_TIME (500 * MICROSECOND)
#define ROUND_TIME (100 * MILLISECOND)
#define START_PATIENCE (20 * SECOND)
#define USUAL_SHORT_TIME 65536

/* For a clock whose rate is not known. */
#define FASTEST_HERTZ 1000000000

struct rtt_session {
    struct capture capture;
    const struct capture_plan *plan;
    const struct image *firmware;
    uint64_t hertz; /* or 0 */
    struct cortex_m core;
    struct rtt_link link;
    struct rtt_decoder *decoder;

    bool is_probe_on;
    bool has_lost_target;
    bool has_halted;
    bool has_pause_due;
    bool due_pause;
    uint64_t next_round;
    uint64_t last_arrival; /* of any bytes; or 0 */
};

static struct rtt_session *session_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct rtt_session, capture);
}

static struct diagnostics *diagnostics_in(const struct rtt_session *session)
{
    return diagnostics_of(session->plan->catalog);
}

static bool explain_failure(struct rtt_session *session, struct error *error)
{
    uint32_t cpuid;

    if (!session->core.is_attached || cortex_m_read(&session->core, CPUID, &cpuid, IGNORED_ERROR))
        return false;

    session->has_lost_target = true;
    diagnostics_add_gaps(diagnostics_in(session),
                         MESSAGE("chip-lost", "the chip was lost, which ended the recording"),
                         "check the debug probe's cable and the board's power, and record again", 1,
                         0);
    error_prefix(error, "lost contact with the chip");
    return error_advise(error, "what came before is kept; check the debug probe, and record again");
}

/* Records hold 32 bits of time. */
static void note_arrival(struct rtt_session *session)
{
    uint64_t wrap = (SECOND << 32) / (session->hertz ? session->hertz : FASTEST_HERTZ);
    uint64_t now = time_now();

    if (session->last_arrival && now - session->last_arrival > wrap)
        diagnostics_warn(diagnostics_in(session), "rtt-long-silence",
                         "no probe ran for so long that the clock may have wrapped, so a call or "
                         "a wait may be longer than it seems");
    session->last_arrival = now;
}

static bool start_again(struct rtt_session *session, struct error *error)
{
    if (session->decoder->bytes)
        diagnostics_add_gaps(
            diagnostics_in(session),
            MESSAGE("rtt-restarted", "the firmware restarted, or overwrote the probe's memory"),
            "look for a watchdog or a stack overflow; the time until the probe ran again is left "
            "out",
            1, 0);
    rtt_decoder_restart(session->decoder);
    return rtt_link_start(&session->link, error);
}

/* Sets `is_idle` if nothing came. */
static bool drain(struct rtt_session *session, bool *is_idle, struct error *error)
{
    struct rtt_decoder *decoder = session->decoder;
    AUTO_FREE byte_buffer records = {0};

    if (!rtt_link_fetch(&session->link, &records, error))
        return false;

    *is_idle = !records.count;
    if (records.count)
        note_arrival(session);
    rtt_decoder_feed(decoder, buffer_bytes(&records));
    if (session->has_pause_due)
        rtt_decoder_pause(decoder, session->due_pause);
    session->has_pause_due = false;

    if (decoder->is_of_other_version) {
        error_set(error, ERROR_MISMATCH, "the firmware has the probe of another version of sonde");
        return error_advise(error, "link it again with this `sonde cc --firmware`");
    }
    return (rtt_link_is_intact(&session->link) && !decoder->is_damaged) ||
           start_again(session, error);
}

static bool begin_round(struct rtt_session *session, struct error *error)
{
    struct cortex_m *core = &session->core;
    uint32_t pc;

    session->next_round = time_now() + ROUND_TIME;
    if (!rtt_link_next_round(&session->link, error) || !cortex_m_poll(core, error))
        return false;
    if (!core->is_halted)
        return true;
    if (!cortex_m_get(core, "pc", &pc, error))
        return false;

    cortex_m_note_halt(core, pc, diagnostics_in(session));
    session->has_halted = true;
    return true;
}

static bool deliver(struct rtt_session *session, struct sink *sink, bool *is_idle,
                    struct error *error)
{
    rtt_decoder_begin(session->decoder, sink);
    bool ok = drain(session, is_idle, error) || explain_failure(session, error);
    return rtt_decoder_end(session->decoder, ok ? error : IGNORED_ERROR) && ok;
}

static enum step step_session(struct stream *stream, struct sink *sink, struct error *error)
{
    struct rtt_session *session = CONTAINER_OF(stream, struct rtt_session, capture.stream);
    bool is_idle = true;

    if (!deliver(session, sink, &is_idle, error))
        return STEP_FAILED;
    if (session->decoder->wants_snapshot) {
        session->decoder->wants_snapshot = false;
        return STEP_SNAPSHOT;
    }
    if (session->has_halted)
        return STEP_END;

    if (time_now() >= session->next_round && !begin_round(session, error)) {
        explain_failure(session, error);
        return STEP_FAILED;
    }
    return is_idle ? STEP_IDLE : STEP_BUSY;
}

/* The probe goes on, so that stacks are right afterwards. What it has already written comes first.
 */
static void pause_session(struct capture *capture, bool paused)
{
    session_of(capture)->has_pause_due = true;
    session_of(capture)->due_pause = paused;
}

static bool flush_session(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    struct rtt_session *session = session_of(capture);
    bool is_idle = true;

    (void)to_now;
    return !session->is_probe_on || session->has_lost_target ||
           deliver(session, sink, &is_idle, error);
}

/* Harmless a second time. */
static void let_go(struct rtt_session *session, byte_buffer *records, byte_buffer *counters)
{
    struct error error;

    if (session->core.is_attached && !session->has_lost_target) {
        bool ok = !session->is_probe_on || rtt_link_stop(&session->link, records, counters, &error);
        if (!cortex_m_restore(&session->core, &error) || !ok)
            capture_notify(session->plan, "could not put the chip back as it was: %s", error.cause);
    }
    session->is_probe_on = session->core.is_attached = false;
    openocd_close(&session->core.openocd);
}

static void judge_clock(const struct rtt_session *session)
{
    struct diagnostics *diagnostics = diagnostics_in(session);
    uint32_t control = session->link.systick_control;

    if (session->decoder->events && !session->decoder->ticks)
        diagnostics_warn(diagnostics, "rtt-no-clock",
                         "the chip's clock stood still, so calls are counted and not timed; define "
                         "sonde_firmware_clock() to read a timer");
    else if (session->link.clock == SONDE_RTT_SYSTICK && !(control & SYST_TICKINT))
        diagnostics_warn(diagnostics, "rtt-systick-unwatched",
                         "SysTick has no interrupt, so if no probe runs for longer than its "
                         "period, that time is measured too short");
    if (session->hertz && (control & SYST_ENABLE) && !(control & SYST_CORE_CLOCK))
        diagnostics_warn(diagnostics, "rtt-systick-divided",
                         "SysTick does not count the core's cycles, so times are right only if "
                         "--cpu-hz gave its own rate");
}

static bool stop_session(struct capture *capture, struct sink *sink, struct error *error)
{
    struct rtt_session *session = session_of(capture);
    struct rtt_decoder *decoder = session->decoder;
    const struct sonde_rtt_header *header = &session->link.header;
    AUTO_FREE byte_buffer records = {0};
    AUTO_FREE byte_buffer counters = {0};

    let_go(session, &records, &counters);
    rtt_decoder_begin(decoder, sink ? sink : &discarding_sink);
    rtt_decoder_feed(decoder, buffer_bytes(&records));
    for (struct bytes rest = buffer_bytes(&counters); bytes_left(&rest);) {
        uint32_t function = (uint32_t)bytes_fixed(&rest, 4);
        rtt_decoder_take_calls(decoder, function, bytes_fixed(&rest, 4));
    }
    if (header->lost)
        rtt_decoder_take_last_loss(decoder, header->lost, header->untold);
    rtt_decoder_finish(decoder);

    if (header->is_unprivileged)
        diagnostics_add_gaps(diagnostics_in(session),
                             MESSAGE("rtt-unprivileged", "unprivileged code was not recorded"),
                             "run the tasks privileged, or sample them with `record swo`", 1, 0);
    judge_clock(session);
    metadata_set(metadata_of(session->plan->catalog), METADATA_LINK,
                 "{events} events in {bytes:size}", decoder->events, decoder->bytes);
    return rtt_decoder_end(decoder, error);
}

static bool verify_session(struct capture *capture, struct error *error)
{
    if (session_of(capture)->decoder->bytes)
        return true;

    error_set(error, ERROR_TARGET, "no probe ran in the firmware");
    return error_advise(error, "compile its files with `sonde cc --firmware` too; if it had "
                               "finished, record with --reset; keep sonde_rtt out of cached RAM");
}

static void close_session(struct stream *stream)
{
    struct rtt_session *session = CONTAINER_OF(stream, struct rtt_session, capture.stream);
    AUTO_FREE byte_buffer unused = {0};

    let_go(session, &unused, &unused);
    vector_free(&session->core.breakpoints);
    if (session->decoder)
        rtt_decoder_free(session->decoder);
    free(session);
}

static bool find_probe(struct rtt_session *session, struct error *error)
{
    const struct image *firmware = session->firmware;
    uint64_t address;

    if (firmware->machine != EM_ARM) {
        error_set(error, ERROR_MISMATCH, "%s is not a program for a Cortex-M", firmware->path);
        return error_advise(error, "pass the firmware's ELF with --elf");
    }
    if (!image_address_of(firmware, "sonde_rtt", &address)) {
        error_set(error, ERROR_NOT_FOUND, "%s has no firmware probe", firmware->path);
        return error_advise(error, "compile and link it with `sonde cc --firmware`, or sample it "
                                   "as it is with `sonde record swo`");
    }
    session->link.address = (uint32_t)address;
    return true;
}

static bool find_kept(struct rtt_session *session, const text_list *patterns, struct error *error)
{
    size_t count = 0;

    vector_each(pattern, patterns) {
        size_t before = count;

        vector_each(symbol, &session->firmware->symbols) {
            AUTO_FREE char *name = name_demangle(symbol->name);
            if (!name_matches(*pattern, name ? name : symbol->name))
                continue;
            if (count == SONDE_RTT_MOST_KEPT)
                return error_set(error, ERROR_USAGE, "--keep-timed may name %d functions at most",
                                 SONDE_RTT_MOST_KEPT);
            session->link.kept_timed[count++] = (uint32_t)symbol->address | 1;
        }
        if (count == before)
            diagnostics_warn(diagnostics_in(session), "keep-timed-unmatched",
                             "--keep-timed {pattern} matches no function", *pattern);
    }
    return true;
}

static bool find_start(const struct rtt_session *session, const struct rtt_settings *settings,
                       uint32_t *start, struct error *error)
{
    const char *name = settings->start_at                      ? settings->start_at
                       : settings->resets || settings->flashes ? "main"
                                                               : NULL;
    uint64_t address = 0;

    if (name && !image_address_of(session->firmware, name, &address)) {
        error_set(error, ERROR_NOT_FOUND, "%s has no function %s", session->firmware->path, name);
        return error_advise(error, "name one that runs once RAM is initialised, with --start-at");
    }
    *start = (uint32_t)address & ~1U;
    return true;
}

/* Start-up code clears the probe's memory, so the probe can only be started after it. */
static bool run_to(struct cortex_m *core, uint32_t start, struct error *error)
{
    uint32_t pc = 0;

    if (!cortex_m_break_at(core, &(id_list){.items = &start, .count = 1}, error) ||
        !cortex_m_resume(core, error))
        return false;

    for (uint64_t limit = time_now() + START_PATIENCE; !core->is_halted && time_now() < limit;) {
        if (!openocd_listen(&core->openocd, MILLISECOND, error) || !cortex_m_poll(core, error))
            return false;
    }
    if (core->is_halted && !cortex_m_get(core, "pc", &pc, error))
        return false;
    if (pc == start)
        return cortex_m_break_at(core, &(id_list){0}, error);

    error_set(error, ERROR_TARGET, "the firmware never reached its start, at 0x%08x", start);
    return error_advise(error, "if it had already gone past, record with --reset");
}

static void describe(struct rtt_session *session)
{
    static const char *const clocks[] = {"the cycle counter", "SysTick", "sonde_firmware_clock()"};
    static const char *const jumps[] = {"longjmp", "__cxa_throw"};
    struct metadata *metadata = metadata_of(session->plan->catalog);
    uint64_t capacity = usb_link_capacity(&session->core.openocd);

    metadata_set(metadata, METADATA_CLOCK, "{name}", clocks[session->link.clock]);
    if (capacity)
        metadata_set(metadata, METADATA_USB, "at most {bytes:size} a second", capacity);
    if (session->link.short_time)
        metadata_set(
            metadata, METADATA_ADAPTIVE,
            "a function is only counted once its calls of under {ticks} ticks fill the ring",
            session->link.short_time);

    for (size_t i = 0; i < COUNT_OF(jumps); i++) {
        if (image_has_symbol(session->firmware, jumps[i]))
            diagnostics_warn(diagnostics_in(session), "rtt-jumps-unseen",
                             "the firmware has {function}; once that abandons a call, the task's "
                             "stack is wrong",
                             jumps[i]);
    }
}

static bool take_hold(struct rtt_session *session, const struct rtt_settings *settings,
                      uint32_t start, struct error *error)
{
    struct cortex_m *core = &session->core;
    const struct image *firmware = session->firmware;

    if (!openocd_open(&core->openocd, &settings->openocd, NULL, error) ||
        !cortex_m_attach(core, error))
        return false;

    session->link.clock = image_has_symbol(firmware, "sonde_firmware_clock") ? SONDE_RTT_OWN_CLOCK
                          : core->has_cycle_counter ? SONDE_RTT_CYCLE_COUNTER
                                                    : SONDE_RTT_SYSTICK;
    describe(session);

    /* The check comes before any write: another program's RAM is not ours to touch. */
    if (settings->flashes ? !cortex_m_flash(core, firmware, error)
                          : !cortex_m_check_image(core, firmware, error) ||
                                (settings->resets && !cortex_m_reset(core, error)))
        return false;
    if (settings->flashes || settings->resets)
        core->was_halted = false;
    if (start && !run_to(core, start, error))
        return false;

    session->is_probe_on = true;
    return rtt_link_start(&session->link, error) && cortex_m_resume(core, error);
}

struct capture *rtt_session_open(const struct rtt_settings *settings,
                                 const struct capture_plan *plan, struct error *error)
{
    struct rtt_session *session = memory_new(struct rtt_session);
    uint32_t start = 0;

    session->plan = plan;
    session->firmware = plan->images->given.items[0];
    session->link.core = &session->core;
    if (settings->is_adaptive)
        session->link.short_time =
            settings->short_time ? (uint32_t)settings->short_time : USUAL_SHORT_TIME;
    session->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_session, .close = close_session},
        .idle_time = IDLE_TIME,
        .pause = pause_session,
        .flush = flush_session,
        .stop = stop_session,
        .verify = verify_session,
    };

    if (!rates_parse("--cpu-hz", settings->cpu_hz, &session->hertz, error) ||
        !find_probe(session, error) || !find_kept(session, &settings->kept_timed, error) ||
        !find_start(session, settings, &start, error) ||
        !take_hold(session, settings, start, error)) {
        explain_failure(session, error);
        close_session(&session->capture.stream);
        return NULL;
    }

    session->decoder = rtt_decoder_create(&(struct rtt_setup){
        .catalog = plan->catalog,
        .symbolizer = plan->symbolizer,
        .image = session->firmware,
        .clock = session->link.clock == SONDE_RTT_CYCLE_COUNTER ? UNIT_CYCLES : UNIT_TICKS,
        .hertz = session->hertz,
        .starts_paused = plan->starts_paused,
        .is_adaptive = settings->is_adaptive,
    });
    return &session->capture;
}
