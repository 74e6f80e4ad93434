/* The Trace Event Format, in JSON. Each event is written as it comes, so nothing is held back. */
#include "analysis/stats/latency.h"
#include "analysis/timeline/spans.h"
#include "base/escape.h"
#include "views/export/export.h"
#include "views/render/output.h"
#include "views/render/values.h"

#include <inttypes.h>

/* About a gigabyte, which is more than a browser's tab takes in. */
#define MOST_COMFORTABLE_EVENTS 10000000

/* Above every id that Linux gives out. */
#define FIRST_SPARE_ID (1U << 22)

struct chrome {
    struct spans spans;
    const struct catalog *catalog;
    FILE *file;
    uint64_t count;
    text_list names;        /* by function, as JSON */
    text_list places;       /* by thread: its pid and tid, as JSON; null until it has been named */
    text_list state_places; /* likewise, of the tracks that have their states */
    uint64_t wake_ups;
    struct map taken; /* pairs of pid and tid */
    uint32_t spare_ids;
};

/* Viewers show a name as it is, so what cannot be shown is spelt out first. */
static char *quote(const char *text)
{
    char *quoted = escape_text(text ? text : "", ESCAPE_PLAIN);

    text_replace(&quoted, escape_text(quoted, ESCAPE_JSON));
    return quoted;
}

static void put_quoted(FILE *file, const char *text)
{
    AUTO_FREE char *quoted = quote(text);

    fputs(quoted, file);
}

static void open_event(struct chrome *chrome, const char *type, const char *place)
{
    fputs(chrome->count++ ? ",\n{\"ph\":\"" : "{\"ph\":\"", chrome->file);
    fputs(type, chrome->file);
    fputs("\",", chrome->file);
    fputs(place, chrome->file);
    fputs(",\"name\":", chrome->file);
}

/* The format counts microseconds. A tick or a cycle is written as if it were a nanosecond. */
static void put_time(FILE *file, const char *key, uint64_t time)
{
    fprintf(file, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / MICROSECOND, time % MICROSECOND);
}

/* Threads that share their ids, as those of several recordings may, must not share a track. */
static char *add_track(struct chrome *chrome, uint64_t pid, uint64_t tid, const char *name)
{
    if (!tid || map_get(&chrome->taken, pid << 32 ^ tid))
        tid = FIRST_SPARE_ID + chrome->spare_ids++;
    map_put(&chrome->taken, pid << 32 ^ tid, 1);

    char *place = text_format("\"pid\":%" PRIu64 ",\"tid\":%" PRIu64, pid, tid);
    if (name) {
        open_event(chrome, "M", place);
        fputs("\"thread_name\",\"args\":{\"name\":", chrome->file);
        put_quoted(chrome->file, name);
        fputs("}}", chrome->file);
    }
    return place;
}

static const char *place_of(struct chrome *chrome, uint32_t index)
{
    const struct thread *thread = &chrome->catalog->threads.items[index];
    char **place = vector_reach(&chrome->places, index);

    if (!*place)
        *place = add_track(chrome, thread->pid, thread->tid, thread->name);
    return *place;
}

static const char *name_of(struct chrome *chrome, uint32_t function)
{
    char **name = vector_reach(&chrome->names, function);

    if (!*name)
        *name = quote(catalog_function_name(chrome->catalog, function, &(struct spare_name){0}));
    return *name;
}

/* Leaves the event open, for its arguments. */
static void open_span(struct chrome *chrome, const char *type, const struct span *span,
                      uint64_t time)
{
    static const char *const categories[SPAN_KINDS] = {
        "call", "call", "call", "interrupt", "sample", "mark", "gap", "pause", "wait", "preemption",
    };

    open_event(chrome, type, place_of(chrome, span->thread));
    if (span->kind < SPAN_MARK)
        fputs(name_of(chrome, span->function), chrome->file);
    else
        put_quoted(chrome->file, span->text ? span->text : span_kind_label(span->kind));
    fputs(",\"cat\":\"", chrome->file);
    fputs(categories[span->kind], chrome->file);
    fputc('"', chrome->file);
    put_time(chrome->file, "ts", time);
}

/* Viewers unite those of a frame's two events. A result's key is one that C cannot name. */
static void put_values(FILE *file, const struct detail *detail)
{
    struct value_reader reader = {detail};
    struct value value;
    size_t count = 0;

    while (value_next(&reader, &value)) {
        AUTO_FREE char *name = text_copy_bytes(value.name, value.name_length);
        AUTO_FREE char *text = values_as_json(&value);

        fputs(count++ ? "," : ",\"args\":{", file);
        put_quoted(file, *name ? name : "return");
        fprintf(file, ":%s", text);
    }
    if (count)
        fputc('}', file);
}

/* One event for a whole frame would be shorter, but could not say how frames of equal times nest.
 */
static void put_beginning(void *context, const struct span *span)
{
    struct chrome *chrome = context;

    open_span(chrome, "B", span, span->start);
    put_values(chrome->file, span->detail);
    fputc('}', chrome->file);
}

static void put_samples(const struct chrome *chrome, const struct span *span)
{
    enum unit unit = catalog_find_type(chrome->catalog, TRACK_SAMPLES)->weight_unit;

    fprintf(chrome->file, ",\"args\":{\"samples\":%" PRIu64, span->samples);
    if (unit != UNIT_SAMPLES)
        fprintf(chrome->file, ",\"%s\":%" PRIu64, unit_name(unit), span->weight);
    fputc('}', chrome->file);
}

/* States do not nest among a thread's frames, so they have a track of their own. */
static const char *state_place_of(struct chrome *chrome, uint32_t index)
{
    char **place = vector_reach(&chrome->state_places, index);

    if (!*place) {
        AUTO_FREE char *label = catalog_thread_label(chrome->catalog, index, false);
        AUTO_FREE char *name = text_format("states of %s", label);
        *place = add_track(chrome, chrome->catalog->threads.items[index].pid, 0, name);
    }
    return *place;
}

/* A flow, from the waker's state to the state that follows the wait. */
static void put_wake_up(struct chrome *chrome, const struct span *span)
{
    chrome->wake_ups++;
    for (int is_end = 0; is_end < 2; is_end++) {
        open_event(chrome, is_end ? "f" : "s",
                   state_place_of(chrome, is_end ? span->thread : span->wait.waker - 1));
        fprintf(chrome->file, "\"wake-up\",\"cat\":\"wake-up\",\"id\":%" PRIu64, chrome->wake_ups);
        put_time(chrome->file, "ts", span->end);
        fputc('}', chrome->file);
    }
}

static void put_argument(FILE *file, const char *key, const char *text)
{
    if (text) {
        fprintf(file, ",\"%s\":", key);
        put_quoted(file, text);
    }
}

static void put_state(struct chrome *chrome, const struct span *span)
{
    const struct span_wait *wait = &span->wait;
    FILE *file = chrome->file;
    AUTO_FREE char *waker =
        wait->waker ? catalog_thread_label(chrome->catalog, wait->waker - 1, false) : NULL;

    open_event(chrome, "X", state_place_of(chrome, span->thread));
    fprintf(file, "\"%s\",\"cat\":\"state\"", span_kind_label(span->kind));
    put_time(file, "ts", span->start);
    put_time(file, "dur", span->end - span->start);
    if (span->kind == SPAN_RUNNING) {
        fputc('}', file);
        return;
    }

    fprintf(file, ",\"args\":{\"preempted\":%s", wait->is_preempted ? "true" : "false");
    if (wait->syscall)
        fprintf(file, ",\"syscall\":%s", name_of(chrome, wait->syscall - 1));
    if (wait->function)
        fprintf(file, ",\"function\":%s", name_of(chrome, wait->function - 1));
    put_argument(file, "futex", span->futex ? units_address(span->futex).text : NULL);
    put_argument(file, "file", span->file);
    put_argument(file, "waker", wait->is_by_interrupt ? "[interrupt]" : waker);
    fputs("}}", file);
    if (wait->is_waker_shown)
        put_wake_up(chrome, span);
}

/* Viewers draw a counter as a graph. */
static void put_variable(struct chrome *chrome, const struct span *span)
{
    AUTO_FREE char *name = text_copy_bytes(span->text, span->name_length);

    open_event(chrome, "C", place_of(chrome, span->thread));
    put_quoted(chrome->file, name);
    put_time(chrome->file, "ts", span->start);
    fprintf(chrome->file, ",\"cat\":\"variable\",\"args\":{\"value\":%" PRIu64 "}}", span->number);
}

/* A gap need not nest among the frames, so it is an instant that states its length. */
static void put_span(void *context, const struct span *span)
{
    struct chrome *chrome = context;
    FILE *file = chrome->file;

    if (span->kind >= SPAN_RUNNING) {
        put_state(chrome, span);
        return;
    }
    if (span->name_length) {
        put_variable(chrome, span);
        return;
    }
    if (span->kind < SPAN_MARK) {
        open_span(chrome, "E", span, span->end);
    } else {
        open_span(chrome, "i", span, span->start);
        fputs(",\"s\":\"t\"", file);
    }

    if (span->kind == SPAN_SAMPLED)
        put_samples(chrome, span);
    else if (span->kind == SPAN_FAILURE)
        fprintf(file, ",\"args\":{\"error\":\"%s\"}",
                latency_error_name(span->error, &(struct spare_name){0}));
    else if (span->kind > SPAN_MARK)
        fprintf(file, ",\"args\":{\"length\":%" PRIu64 "}", span->end - span->start);
    else if (span->kind == SPAN_RESULT &&
             detail_value(span->detail, RESULT_OUTCOME) == OUTCOME_RETURNED)
        fprintf(file, ",\"args\":{\"return\":%" PRIu64 "}",
                detail_value(span->detail, RESULT_RETURNED));
    else
        put_values(file, span->detail);
    fputc('}', file);
}

/* Phases may overlap, which only asynchronous events can. */
static void put_phase(struct chrome *chrome, size_t index)
{
    const struct phase *phase = &chrome->catalog->phases.items[index];
    AUTO_FREE char *place =
        text_format("\"pid\":%" PRIu64 ",\"tid\":%" PRIu64, phase->pid, phase->pid);

    for (int is_end = 0; is_end < 2; is_end++) {
        open_event(chrome, is_end ? "e" : "b", place);
        put_quoted(chrome->file, phase->name);
        put_time(chrome->file, "ts", is_end ? phase->end : phase->start);
        fprintf(chrome->file, ",\"cat\":\"phase\",\"id\":%zu}", index + 1);
    }
}

static struct sink *listen_chrome(const struct export_job *job)
{
    struct chrome *chrome = memory_new(struct chrome);

    chrome->catalog = job->catalog;
    chrome->file = job->file;
    spans_start(&chrome->spans, job->catalog, put_span, chrome);
    chrome->spans.begin = put_beginning;
    fputs("{\"traceEvents\":[\n", job->file);
    return &chrome->spans.sink;
}

static void put_ending(struct chrome *chrome, const struct export_job *job)
{
    enum unit unit = job->type->clock;

    for (size_t i = 0; i < job->catalog->phases.count; i++)
        put_phase(chrome, i);
    if (unit != UNIT_NANOSECONDS)
        diagnostics_warn(diagnostics_of(job->catalog), "export-unit",
                         "this profile's clock counts {unit}, which viewers will show as ns",
                         unit_name(unit));
    if (chrome->count > MOST_COMFORTABLE_EVENTS)
        diagnostics_warn(diagnostics_of(job->catalog), "export-large",
                         "{count} events may be too many for a browser; narrow them with "
                         "--min-time or --time, or use `sonde view`",
                         chrome->count);

    text_list notes = export_caveats(job->catalog);
    fputs("\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"schema\":1,\"notes\":[", job->file);
    vector_each(note, &notes) {
        fputs(note == notes.items ? "" : ",", job->file);
        put_quoted(job->file, *note);
    }
    fputs("]}}\n", job->file);
    text_list_free(&notes);
}

static bool write_chrome(const struct export_job *job, struct error *error)
{
    struct chrome *chrome = CONTAINER_OF(job->listener, struct chrome, spans.sink);
    (void)error;

    spans_finish(&chrome->spans);
    put_ending(chrome, job);
    return true;
}

static void free_chrome(struct sink *listener)
{
    struct chrome *chrome = CONTAINER_OF(listener, struct chrome, spans.sink);

    spans_finish(&chrome->spans);
    text_list_free(&chrome->names);
    text_list_free(&chrome->places);
    text_list_free(&chrome->state_places);
    map_free(&chrome->taken);
    free(chrome);
}

const struct exporter chrome_exporter = {
    .name = "chrome",
    .summary = "every span on a timeline, for Perfetto and Chrome",
    .needs = HAS_TIMELINE,
    .listen = listen_chrome,
    .free_listener = free_chrome,
    .write = write_chrome,
};
