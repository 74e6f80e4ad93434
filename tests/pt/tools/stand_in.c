/*
 * `sonde record pt` with a stand-in for the PMU. Events, rings, sideband and triggers are the real
 * kernel's; the AUX area is ordinary memory, which this fills from a file as a processor would.
 *
 *     pt_stand_in PMU_FOLDER show [OPTIONS] -- COMMAND     the attributes and ranges asked for
 *     pt_stand_in PMU_FOLDER has FEATURE | doctor
 *     pt_stand_in PMU_FOLDER record TRACE BURST RING [OPTIONS] -- COMMAND      into profile.sonde
 *
 * With STAND_IN_IS_SILENT set, the records that tell of overflows are lost. STAND_IN_ALLOWANCE is
 * the largest area that may be mapped.
 */
#include "base/files.h"
#include "recorder/recorder.h"
#include "sources/pt/capture/places.h"
#include "sources/pt/capture/session.h"
#include "sources/pt/pt.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct pt_pmu pmu;
static struct capture original;

static struct {
    byte_buffer trace;
    size_t written;
    size_t burst;                         /* how much comes between two visits of the recorder */
    struct perf_event_mmap_page pages[2]; /* the second is every other processor's, and idle */
    uint8_t *area;
    size_t size;
    bool overwrites;
    bool is_off; /* from an overflow until it is enabled again */
} processor;

/* In place of the C library's, to see events being enabled. */
int ioctl(int descriptor, unsigned long request, ...)
{
    va_list rest;

    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == PERF_EVENT_IOC_ENABLE)
        processor.is_off = false;
    return (int)syscall(SYS_ioctl, descriptor, request, argument);
}

static int map_area(const struct perf_ring *ring, struct pt_aux *aux)
{
    const char *allowance = getenv("STAND_IN_ALLOWANCE");
    if (allowance && aux->size > strtoull(allowance, NULL, 10))
        return EPERM;

    uint8_t *area =
        mmap(NULL, aux->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    (void)ring;

    aux->data = area;
    aux->control = &processor.pages[processor.area != NULL];
    if (!processor.area) {
        processor.area = area;
        processor.size = aux->size;
        processor.overwrites = aux->overwrites;
    }
    return 0;
}

/* The kernel would put this in the ring of records. */
static void report_truncation(struct capture *capture, uint64_t head)
{
    processor.is_off = true;
    if (!getenv("STAND_IN_IS_SILENT"))
        pt_aux_note_break(pt_session_area(capture, 0), head);
}

static void write_burst(struct capture *capture)
{
    struct perf_event_mmap_page *page = &processor.pages[0];
    size_t end = MIN(processor.written + processor.burst, processor.trace.count);

    for (; !processor.is_off && processor.written < end; processor.written++) {
        if (!processor.overwrites && page->aux_head - page->aux_tail == processor.size) {
            report_truncation(capture, page->aux_head);
            break;
        }
        processor.area[page->aux_head++ % processor.size] =
            processor.trace.items[processor.written];
        if (processor.overwrites)
            page->aux_head %= processor.size;
    }
    processor.written = end;
}

static enum step step(struct stream *stream, struct sink *sink, struct error *error)
{
    write_burst(CONTAINER_OF(stream, struct capture, stream));
    return original.stream.step(stream, sink, error);
}

static bool stop(struct capture *capture, struct sink *sink, struct error *error)
{
    while (processor.written < processor.trace.count) {
        write_burst(capture);
        if (!capture->flush(capture, sink, false, error))
            return false;
    }
    return original.stop(capture, sink, error);
}

static struct capture *open_capture(const void *settings, const struct capture_plan *plan,
                                    struct error *error)
{
    struct capture *capture = pt_session_open(&pmu, settings, plan, error);

    if (capture) {
        original = *capture;
        capture->stream.step = step;
        capture->stop = stop;
    }
    return capture;
}

static bool record(char **numbers, struct recorder_plan plan, struct error *error)
{
    struct source source = pt_source;
    struct recorder recorder;

    source.open = open_capture;
    processor.burst = strtoull(numbers[1], NULL, 10);
    plan.source = &source;
    plan.destination =
        (struct destination_plan){"profile.sonde", 0, strtoull(numbers[2], NULL, 10)};
    if (!file_load(numbers[0], GIBIBYTE, &processor.trace, error))
        return false;

    bool ok = !recorder_start(&recorder, &plan, error) && recorder_run(&recorder, error);
    if (ok)
        printf("%d\n", recorder_wait(&recorder));
    recorder_free(&recorder);
    return ok;
}

static bool show(const struct pt_settings *settings, const struct capture_plan *plan,
                 struct error *error)
{
    struct pt_finder finder = {plan->library, plan->command[0]};
    struct perf_event_attr attributes;
    struct pt_timing timing;
    char *filter = NULL;

    bool ok = pt_pmu_configure(&pmu, settings, &attributes, &timing, error) &&
              pt_places_filter(&finder, settings, &filter, error);
    if (ok)
        printf("%#llx user=%d kernel=%d %s\n", attributes.config, !attributes.exclude_user,
               !attributes.exclude_kernel, filter ? filter : "");
    free(filter);
    return ok;
}

static bool diagnose(void)
{
    finding_list findings = {0};

    pt_pmu_diagnose(&pmu, &findings);
    vector_each(finding, &findings) {
        printf("%s: %s\n", finding->subject, finding->text);
        free(finding->text);
        free(finding->remedy);
    }
    vector_free(&findings);
    return true;
}

static bool run_with_options(char **arguments, struct error *error)
{
    bool records = strcmp(arguments[0], "record") == 0;
    struct pt_settings settings = {0};
    struct library library = {0};
    struct parsed_options parsed = {0};
    option_group_list groups = {0};

    vector_push(&groups, (struct option_group){NULL, pt_source.options, &settings});
    bool ok =
        options_parse(arguments + (records ? 4 : 1), &groups, OPERANDS_ARE_COMMAND, &parsed, error);
    struct recorder_plan plan = {.settings = &settings,
                                 .capture = {parsed.command, NULL, &library}};
    ok = ok &&
         (records ? record(arguments + 1, plan, error) : show(&settings, &plan.capture, error));

    options_free(&groups, &parsed);
    vector_free(&groups);
    library_free(&library);
    return ok;
}

int main(int count, char **arguments)
{
    struct error error = {0};
    if (count < 3)
        return 2;

    pmu = (struct pt_pmu){arguments[1], map_area};
    bool ok = strcmp(arguments[2], "doctor") == 0 ? diagnose()
              : strcmp(arguments[2], "has") == 0
                  ? pt_pmu_has(&pmu, arguments[3], &error) == FEATURE_PRESENT
                  : run_with_options(arguments + 2, &error);
    if (!ok)
        fprintf(stderr, "%s\n%s\n", error.cause, error.remedy);
    return !ok;
}
