#include "capture/pt/session.h"

#include "capture/procfs.h"
#include "capture/pt/synthesize.h"
#include "capture/pt/trigger.h"
#include "decode/pt/formats/recorded.h"
#include "os/files.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define IDLE_TIME (50 * MILLISECOND)
#define RECORD_RING_SIZE (256 * KIBIBYTE)
#define USUAL_AUX_SIZE (16 * MEBIBYTE)
#define SMALLEST_AUX_SIZE (16 * KIBIBYTE)

enum trigger_role {
    TRIGGER_START,
    TRIGGER_SNAPSHOT,
    TRIGGER_STOP,
    TRIGGER_ROLES, /* any further triggers are at the starts of stop ranges */
};

struct pt_session {
    struct capture capture;
    const struct pt_pmu *pmu;
    struct pt_settings settings;
    struct capture_plan plan;
    pid_t pid; /* of -p, or 0 */
    struct perf_target target;
    struct pt_timing timing;
    char *filter;

    struct perf_event_attr attributes;
    perf_event traced;
    perf_event sideband; /* apart, so that mappings are still heard of during a pause */
    struct perf_rings rings;
    struct perf_rings sideband_rings; /* only if some processors are not traced */
    struct perf_order order;
    VECTOR(struct pt_aux) areas;
    VECTOR(struct pt_trigger) triggers;

    bool is_paused;
    bool awaits_start;
    bool has_stopped; /* in a stop range */
    bool has_described;
    byte_buffer records; /* that are yet to be saved */
};

static struct pt_session *session_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct pt_session, capture);
}

static bool should_trace(const struct pt_session *session)
{
    return !session->is_paused && !session->awaits_start && !session->has_stopped;
}

/* Maps all or none, so that the first processors cannot use up the allowance. Returns an errno. */
static int map_areas(struct pt_session *session, size_t size)
{
    int failure = 0;

    for (size_t i = 0; !failure && i < session->rings.rings.count; i++) {
        const struct perf_ring *ring = &session->rings.rings.items[i];
        vector_push(&session->areas,
                    (struct pt_aux){ring->cpu, size, session->plan.ring_size != 0});
        failure = session->pmu->map(ring, vector_last(&session->areas));
    }
    while (failure && session->areas.count)
        pt_aux_free(&session->areas.items[--session->areas.count]);
    return failure;
}

static size_t area_size_within(uint64_t most)
{
    size_t size = SMALLEST_AUX_SIZE;

    while (size * 2 <= MIN(most, GIBIBYTE))
        size *= 2;
    return size;
}

/* An event's watermark is fixed when it is opened, so each size to be tried needs new events. */
static bool open_traced(struct pt_session *session, struct error *error)
{
    uint64_t ring_size = session->plan.ring_size;
    uint64_t asked = ring_size ? ring_size : session->settings.buffer_size;
    size_t size = area_size_within(asked ? asked : USUAL_AUX_SIZE);
    int failure;

    for (;; size /= 2) {
        session->attributes.aux_watermark = ring_size ? 0 : (uint32_t)(size / 4);
        if (!perf_event_open(&session->traced, &session->attributes, &session->target, error) ||
            !perf_rings_attach(&session->rings, &session->traced, RECORD_RING_SIZE, error))
            return false;

        failure = map_areas(session, size);
        if (!failure || asked || size == SMALLEST_AUX_SIZE)
            break;

        perf_rings_free(&session->rings);
        session->rings = (struct perf_rings){0};
        perf_event_close(&session->traced);
    }
    if (!failure) {
        metadata_set(metadata_of(session->capture.stream.catalog), METADATA_BUFFER,
                     "{bytes:size} on each processor", size);
        return true;
    }

    errno = failure;
    error_set_system(error, "cannot map %s of trace buffer on each processor",
                     units_size(size).text);
    return error_advise(error, "ask for less, or raise kernel.perf_event_mlock_kb or `ulimit -l`");
}

static bool set_filter(const struct pt_session *session, struct error *error)
{
    vector_each(instance, &session->traced) {
        if (session->filter &&
            ioctl(instance->descriptor, PERF_EVENT_IOC_SET_FILTER, session->filter) != 0) {
            error_set_system(error, "the kernel refused the ranges '%s'", session->filter);
            return error_advise(error, "ranges in a file need a command or -p, and no --all-cpus");
        }
    }
    return true;
}

static bool wake_for(struct pt_session *session, const struct perf_rings *rings,
                     struct error *error)
{
    return epoll_ctl(session->rings.wakeup, EPOLL_CTL_ADD, rings->wakeup,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0 ||
           error_set_system(error, "cannot wait for a perf ring");
}

/* On every processor: code that runs on a traced one may have been mapped on any other. */
static bool open_sideband(struct pt_session *session, bool is_held, struct error *error)
{
    struct perf_event_attr sideband = perf_event_describe_sideband(&session->attributes);
    struct perf_target everywhere = session->target;
    bool is_apart = session->target.cpus.count;
    struct perf_rings *rings = is_apart ? &session->sideband_rings : &session->rings;

    everywhere.cpus = (id_list){0};
    sideband.context_switch = 1;
    sideband.enable_on_exec = is_held;
    sideband.watermark = 1;
    sideband.wakeup_watermark = RECORD_RING_SIZE / 4;
    return perf_event_open(&session->sideband, &sideband, &everywhere, error) &&
           perf_rings_attach(rings, &session->sideband, RECORD_RING_SIZE, error) &&
           (!is_apart || wake_for(session, rings, error));
}

static bool open_events(struct pt_session *session, pid_t pid, bool is_held, struct error *error)
{
    struct perf_event_attr *attributes = &session->attributes;

    session->target.pid = pid;
    session->target.is_running = !is_held;
    session->target.catalog = session->capture.stream.catalog;
    attributes->inherit = pid != PERF_EVERY_PROCESS;
    attributes->enable_on_exec = is_held && should_trace(session);
    attributes->watermark = 1;
    attributes->wakeup_watermark = RECORD_RING_SIZE / 4;

    if (!open_traced(session, error) || !set_filter(session, error) ||
        !open_sideband(session, is_held, error))
        return false;
    session->capture.wakeup = session->rings.wakeup;

    for (size_t role = 0; role < session->triggers.count; role++) {
        struct pt_trigger *trigger = &session->triggers.items[role];
        if (!trigger->is_set || (pt_trigger_arm(trigger, session->target, is_held, error) &&
                                 wake_for(session, &trigger->rings, error)))
            continue;
        if (role < TRIGGER_ROLES)
            return false;
        trigger->is_set = false;
    }
    return true;
}

static bool attach_command(struct capture *capture, pid_t pid, struct error *error)
{
    return open_events(session_of(capture), pid, true, error);
}

/* Empties the buffer. */
static bool save(struct sink *sink, uint32_t channel, byte_buffer *bytes, struct error *error)
{
    bool ok = true;

    for (size_t done = 0; ok && done < bytes->count; done += RAW_LARGEST_PIECE) {
        struct raw_piece piece = {channel, bytes->items + done,
                                  MIN(bytes->count - done, RAW_LARGEST_PIECE)};
        ok = sink->take_raw(sink, &piece, error);
    }
    bytes->count = 0;
    return ok;
}

static void read_clock(struct pt_session *session)
{
    const struct perf_event_mmap_page *page = session->rings.rings.items[0].control;

    if (page->cap_user_time_zero) {
        session->timing.multiplier = page->time_mult;
        session->timing.shift = page->time_shift;
        session->timing.zero = page->time_zero;
    } else if (!session->settings.has_no_tsc) {
        diagnostics_warn(diagnostics_of(session->capture.stream.catalog), "pt-no-tsc-conversion",
                         "the kernel does not relate the TSC to its clock, so threads that share a "
                         "processor cannot be told apart");
    }
}

static bool save_kernel(struct pt_session *session, struct sink *sink, struct error *error)
{
    AUTO_FREE byte_buffer symbols = {0};
    AUTO_FREE byte_buffer code = {0};
    struct error why;

    if (!pt_synthesize_kernel(session->plan.images, &symbols, &code, &why))
        diagnostics_warn(diagnostics_of(session->capture.stream.catalog), "pt-kernel-unsaved",
                         "the kernel's code was not saved ({reason}); {}, or record with --user",
                         why.cause,
                         geteuid() ? "record as root" : "pass its vmlinux with --elf when reading");

    return save(sink, PT_CHANNEL_KERNEL_SYMBOLS, &symbols, error) &&
           save(sink, PT_CHANNEL_KERNEL_CODE, &code, error);
}

static bool save_description(struct pt_session *session, struct sink *sink, struct error *error)
{
    AUTO_FREE byte_buffer description = {0};
    AUTO_FREE byte_buffer vdso = {0};

    /* The recorder takes a module as the sign that there is something to keep. */
    catalog_add_module(session->capture.stream.catalog, &(struct module){.path = "[vdso]"});
    session->has_described = true;
    read_clock(session);
    pt_recorded_describe(&description, &session->timing, session->settings.has_no_branches,
                         session->settings.only_name);
    pt_synthesize_vdso(session->plan.images, &vdso);

    return save(sink, PT_CHANNEL_DESCRIPTION, &description, error) &&
           save(sink, PT_CHANNEL_VDSO, &vdso, error);
}

/*
 * Saving the kernel's code takes longer than a buffer lasts, so nothing is traced until it is done.
 * It cannot come before the events are opened, since the kernel patches its scheduler for them.
 */
static bool begin_session(struct capture *capture, struct sink *sink, struct error *error)
{
    struct pt_session *session = session_of(capture);

    if (!sink->take_raw) {
        error_set(error, ERROR_UNSUPPORTED, "a trace is saved as it is, and decoded afterwards");
        return error_advise(error, "record it to a file, without --summary");
    }
    if (!session->attributes.exclude_kernel && !save_kernel(session, sink, error))
        return false;

    /* A command that is held starts its own events, at its exec. */
    if (!capture->attach) {
        vector_each(trigger, &session->triggers)
            perf_event_enable(&trigger->event, true);
        perf_event_enable(&session->sideband, true);
        pt_synthesize_processes(session->plan.images, session->target.pid, &session->records);
        perf_event_enable(&session->traced, should_trace(session));
    }
    return true;
}

static void take_record(struct pt_session *session, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t first = perf_word(&body);
    uint64_t second = perf_word(&body);

    if (record->type == PERF_RECORD_AUX &&
        pt_trace_take_aux_flags(diagnostics_of(session->capture.stream.catalog),
                                perf_word(&body))) {
        vector_each(aux, &session->areas) {
            if (aux->cpu == perf_record_origin(record).cpu)
                pt_aux_note_break(aux, first + second);
        }
    } else if (record->type == PERF_RECORD_LOST) {
        pt_trace_note_lost_records(diagnostics_of(session->capture.stream.catalog), second);
    } else if (pt_machine_wants(record->type)) {
        struct perf_event_header header = {record->type, record->misc,
                                           (uint16_t)(sizeof(header) + bytes_left(&record->body))};
        buffer_put(&session->records, &header, sizeof(header));
        buffer_put(&session->records, record->body.next, bytes_left(&record->body));
    }
}

static bool save_records(struct pt_session *session, struct sink *sink, struct error *error)
{
    struct perf_record record;

    perf_rings_drain(&session->rings, &session->attributes, &session->order);
    perf_rings_drain(&session->sideband_rings, &session->attributes, &session->order);
    while (perf_order_next(&session->order, UINT64_MAX, &record))
        take_record(session, &record);
    return (session->has_described || save_description(session, sink, error)) &&
           save(sink, PT_CHANNEL_RECORDS, &session->records, error);
}

/*
 * A stop range stops only its own processor, and the kernel undoes that when the task is next
 * scheduled out. So the events are disabled here, and the decoder drops what came meanwhile.
 */
static void check_stop_ranges(struct pt_session *session)
{
    if (!session->settings.stop_ranges.count || session->has_stopped)
        return;

    for (size_t role = TRIGGER_ROLES; role < session->triggers.count; role++)
        session->has_stopped |=
            pt_trigger_has_fired(&session->triggers.items[role]) && should_trace(session);
    vector_each(aux, &session->areas)
        session->has_stopped |= pt_aux_has_stopped(aux);
    if (session->has_stopped)
        perf_event_enable(&session->traced, false);
}

static bool save_everything(struct pt_session *session, struct sink *sink, struct error *error)
{
    AUTO_FREE uint64_t *heads = memory_zeroed(session->areas.count + 1, sizeof(*heads));
    bool has_begun = false;

    for (size_t i = 0; i < session->areas.count; i++)
        heads[i] = pt_aux_head(&session->areas.items[i]);

    check_stop_ranges(session);
    bool ok = save_records(session, sink, error);
    for (size_t i = 0; ok && i < session->areas.count; i++) {
        ok = pt_aux_drain(&session->areas.items[i], heads[i], sink, error);
        has_begun = has_begun || heads[i];
    }

    /*
     * The kernel disables an event whose area is full, and the record that says so can be lost.
     * Before the first bytes, though, the event may be waiting for an exec.
     */
    if (has_begun && !session->plan.ring_size && should_trace(session))
        perf_event_enable(&session->traced, true);
    return ok;
}

static bool deliver(struct pt_session *session, struct sink *sink, struct error *error)
{
    if (!session->plan.ring_size)
        return save_everything(session, sink, error);

    check_stop_ranges(session);
    return save_records(session, sink, error);
}

static enum step step_session(struct stream *stream, struct sink *sink, struct error *error)
{
    struct pt_session *session = CONTAINER_OF(stream, struct pt_session, capture.stream);

    if (pt_trigger_has_fired(&session->triggers.items[TRIGGER_START])) {
        session->awaits_start = false;
        perf_event_enable(&session->traced, should_trace(session));
    }
    if (pt_trigger_has_fired(&session->triggers.items[TRIGGER_SNAPSHOT])) {
        perf_event_enable(&session->traced, false);
        return STEP_SNAPSHOT;
    }
    if (pt_trigger_has_fired(&session->triggers.items[TRIGGER_STOP]))
        return STEP_END;
    if (!deliver(session, sink, error))
        return STEP_FAILED;
    return session->pid && perf_event_has_ended(&session->sideband) ? STEP_END : STEP_IDLE;
}

static void pause_session(struct capture *capture, bool paused)
{
    struct pt_session *session = session_of(capture);

    session->is_paused = paused;
    perf_event_enable(&session->traced, should_trace(session));
}

/* Only stopping makes a processor write out its last packets, and the kernel move the head. */
static bool flush_session(struct capture *capture, struct sink *sink, bool to_now,
                          struct error *error)
{
    struct pt_session *session = session_of(capture);
    if (!to_now)
        return deliver(session, sink, error);

    perf_event_enable(&session->traced, false);
    bool ok = save_everything(session, sink, error);
    perf_event_enable(&session->traced, should_trace(session));
    return ok;
}

static bool stop_session(struct capture *capture, struct sink *sink, struct error *error)
{
    struct pt_session *session = session_of(capture);

    pause_session(capture, true);
    perf_event_enable(&session->sideband, false);
    if (session->awaits_start && !pt_trigger_has_fired(&session->triggers.items[TRIGGER_START]))
        diagnostics_warn(
            diagnostics_of(capture->stream.catalog), "pt-trigger-unreached",
            "{function} was never reached, so nothing was traced{}", session->settings.start_at,
            session->triggers.items[TRIGGER_START].path
                ? "; in position-independent code, a trigger does not see threads or children that "
                  "start later, so link with -no-pie if one of those runs it"
                : "");
    vector_each(trigger, &session->triggers)
        perf_event_enable(&trigger->event, false);

    bool ok = !sink || save_everything(session, sink, error);
    vector_each(aux, &session->areas)
        pt_trace_note_losses(diagnostics_of(capture->stream.catalog), PT_BUFFER_REMEDY,
                             aux->ends_in_loss && !session->has_stopped);
    return ok;
}

static void close_session(struct stream *stream)
{
    struct pt_session *session = CONTAINER_OF(stream, struct pt_session, capture.stream);

    vector_each(trigger, &session->triggers)
        pt_trigger_free(trigger);
    vector_free(&session->triggers);
    vector_each(aux, &session->areas)
        pt_aux_free(aux);
    vector_free(&session->areas);
    perf_rings_free(&session->rings);
    perf_rings_free(&session->sideband_rings);
    perf_event_close(&session->traced);
    perf_event_close(&session->sideband);
    perf_order_free(&session->order);
    vector_free(&session->records);
    vector_free(&session->target.cpus);
    free(session->filter);
    free(session);
}

static bool find_filters_and_triggers(struct pt_session *session, struct error *error)
{
    const struct pt_settings *settings = &session->settings;
    const char *texts[TRIGGER_ROLES] = {settings->start_at, settings->snapshot_at,
                                        settings->stop_at};
    AUTO_FREE char *program = session->pid            ? text_format("/proc/%d/exe", session->pid)
                              : session->plan.command ? path_of_command(session->plan.command[0])
                                                      : NULL;
    struct pt_finder finder = {session->plan.images, program};

    bool ok = pt_address_filter(&finder, settings, &session->filter, error);
    for (size_t role = 0; ok && role < TRIGGER_ROLES; role++)
        ok = !texts[role] ||
             pt_trigger_set(&session->triggers.items[role], &finder, texts[role], error);

    /* A ring may lap between two looks at it, so it helps to be woken, where that is allowed. */
    for (size_t i = 0; ok && session->plan.ring_size && i < settings->stop_ranges.count; i++)
        pt_trigger_set(vector_reach(&session->triggers, TRIGGER_ROLES + i), &finder,
                       settings->stop_ranges.items[i], IGNORED_ERROR);
    return ok;
}

static bool choose_cpus(const char *text, id_list *cpus, struct error *error)
{
    AUTO_FREE char *listed = file_first_line("/sys/devices/system/cpu/online");
    AUTO_FREE id_list online = {0};
    bool can_tell = listed && perf_parse_cpus(listed, &online);

    perf_parse_cpus(text, cpus);
    vector_each(cpu, cpus) {
        if (can_tell && !id_list_has(&online, *cpu)) {
            error_set(error, ERROR_NOT_FOUND, "there is no processor %u online", *cpu);
            return error_advise(error, "give --cpus some of %s", listed);
        }
    }
    return true;
}

/*
 * perf_event_paranoid=1 lets a user trace the kernel, but not read its code, and a trace is of no
 * use without that. Root can at least find out where a vmlinux belongs.
 */
static bool can_follow_kernel(const struct pt_session *session)
{
    return perf_event_try(&session->attributes) != EACCES &&
           (geteuid() == 0 || pt_synthesize_can_read_kernel());
}

static bool start_session(struct pt_session *session, struct error *error)
{
    const struct pt_settings *settings = &session->settings;
    const id_list *pids = &session->plan.target.pids;

    session->pid = pids->count ? (pid_t)pids->items[0] : 0;
    if (!pt_pmu_configure(session->pmu, settings, &session->attributes, &session->timing, error))
        return false;

    if (!settings->is_kernel_only && !settings->is_user_only && !can_follow_kernel(session)) {
        session->attributes.exclude_kernel = 1;
        session->settings.is_user_only = true;
        metadata_set(metadata_of(session->capture.stream.catalog), METADATA_TRACED,
                     "user code only; record as root for the kernel too");
    }
    if (!find_filters_and_triggers(session, error))
        return false;
    if (settings->cpus && !choose_cpus(settings->cpus, &session->target.cpus, error))
        return false;

    /* The recorder holds them all at once, with their chunks' headers. */
    size_t cpus = settings->cpus ? session->target.cpus.count : (size_t)get_nprocs();
    if (session->plan.ring_size)
        session->capture.ring_room = cpus * area_size_within(session->plan.ring_size) / 8 * 9;

    if (session->pid)
        return open_events(session, procfs_process_of(session->pid), false, error);
    if (settings->is_everywhere || !session->plan.command)
        return open_events(session, PERF_EVERY_PROCESS, false, error);
    session->capture.attach = attach_command;
    return true;
}

struct capture *pt_session_open(const struct pt_pmu *pmu, const struct pt_settings *settings,
                                const struct capture_plan *plan, struct error *error)
{
    struct pt_session *session = memory_new(struct pt_session);

    session->pmu = pmu;
    session->settings = *settings;
    session->plan = *plan;
    session->is_paused = plan->starts_paused;
    session->awaits_start = settings->start_at;
    vector_reach(&session->triggers, TRIGGER_ROLES - 1);
    catalog_add_type(plan->catalog,
                     track_type_timed(TRACK_INSTRUCTIONS, "pt", UNIT_NANOSECONDS, HAS_TRACE));
    session->capture = (struct capture){
        .stream = {plan->catalog, 0, step_session, close_session},
        .idle_time = IDLE_TIME,
        .follows_descendants = true,
        .begin = begin_session,
        .pause = pause_session,
        .flush = flush_session,
        .stop = stop_session,
    };

    if (start_session(session, error))
        return &session->capture;
    close_session(&session->capture.stream);
    return NULL;
}

struct pt_aux *pt_session_area(struct capture *capture, size_t index)
{
    return &session_of(capture)->areas.items[index];
}
