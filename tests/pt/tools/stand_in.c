/*
 * Linked into sonde, this stands in for the PMU. Events, rings, sideband and triggers are the real
 * kernel's; the AUX area is ordinary memory, which this fills from a file as a processor would.
 * The folder `pmu` takes the place of sysfs, and the environment says the rest:
 *
 *     STAND_IN_TRACE       the file; with none, `record pt` prints what it would ask the kernel for
 *     STAND_IN_BURST       how many bytes come between two visits of the recorder
 *     STAND_IN_IS_SILENT   the records that tell of overflows are lost
 *     STAND_IN_ALLOWANCE   the largest area that may be mapped
 *     STAND_IN_IS_LAX      any user is told that the kernel may be traced
 *
 * Reading the kernel's code only leaves the file `kernel-read`, a while later.
 */
#include "capture/pt/address_filters.h"
#include "capture/pt/session.h"
#include "capture/pt/synthesize.h"
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The linker's --wrap puts these in place of the program's own. */
extern const struct pt_pmu stand_in_pmu __asm__("__wrap_pt_kernel_pmu");
__typeof__(pt_session_open) stand_in_open __asm__("__wrap_pt_session_open");
__typeof__(pt_session_open) real_open __asm__("__real_pt_session_open");
__typeof__(pt_synthesize_kernel) stand_in_kernel __asm__("__wrap_pt_synthesize_kernel");
__typeof__(perf_event_try) stand_in_try __asm__("__wrap_perf_event_try");
__typeof__(perf_event_try) real_try __asm__("__real_perf_event_try");

#define KERNEL_READING_TIME 200000 /* microseconds */

static struct capture original;

static struct {
    byte_buffer trace;
    size_t written;
    size_t burst;
    struct perf_event_mmap_page pages[2]; /* the second is every other processor's, and idle */
    uint8_t *area;
    size_t size;
    bool overwrites;
    bool is_off; /* from an overflow until it is enabled again */
    int event;
    bool has_ranges;
} processor;

bool stand_in_kernel(struct image_cache *images, byte_buffer *symbols, byte_buffer *code,
                     struct error *error)
{
    (void)images;
    (void)symbols;
    (void)code;
    usleep(KERNEL_READING_TIME);
    close(creat("kernel-read", 0600));
    return error_set(error, ERROR_NOT_BUILT, "there is only a stand-in");
}

int stand_in_try(const struct perf_event_attr *attributes)
{
    return getenv("STAND_IN_IS_LAX") && !attributes->exclude_kernel ? 0 : real_try(attributes);
}

/* In place of the C library's, to see events being enabled, and to accept address ranges. */
int ioctl(int descriptor, unsigned long request, ...)
{
    va_list rest;

    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == PERF_EVENT_IOC_ENABLE)
        processor.is_off = false;
    if (request == PERF_EVENT_IOC_DISABLE && processor.has_ranges && descriptor == processor.event)
        processor.is_off = true;
    if (request == PERF_EVENT_IOC_SET_FILTER) {
        processor.has_ranges = true;
        return 0;
    }
    return (int)syscall(SYS_ioctl, descriptor, request, argument);
}

static int map_area(const struct perf_ring *ring, struct pt_aux *aux)
{
    const char *allowance = getenv("STAND_IN_ALLOWANCE");
    if (allowance && aux->size > strtoull(allowance, NULL, 10))
        return EPERM;

    uint8_t *area =
        mmap(NULL, aux->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    aux->data = area;
    aux->control = &processor.pages[processor.area != NULL];
    if (!processor.area) {
        processor.event = ring->descriptor;
        processor.area = area;
        processor.size = aux->size;
        processor.overwrites = aux->overwrites;
    }
    return 0;
}

const struct pt_pmu stand_in_pmu = {"pmu", map_area};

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
    while (sink && processor.written < processor.trace.count) {
        write_burst(capture);
        if (!capture->flush(capture, sink, false, error))
            return false;
    }
    return original.stop(capture, sink, error);
}

/* Returns only if it fails. */
static void show(const struct pt_settings *settings, const struct capture_plan *plan,
                 struct error *error)
{
    struct pt_finder finder = {plan->images, plan->command[0]};
    struct perf_event_attr attributes;
    struct pt_timing timing;
    char *filter = NULL;

    if (pt_pmu_configure(&stand_in_pmu, settings, &attributes, &timing, error) &&
        pt_address_filter(&finder, settings, &filter, error)) {
        dprintf(STDOUT_FILENO, "%#llx user=%d kernel=%d %s\n", attributes.config,
                !attributes.exclude_user, !attributes.exclude_kernel, filter ? filter : "");
        _exit(0);
    }
    free(filter);
}

struct capture *stand_in_open(const struct pt_pmu *pmu, const struct pt_settings *settings,
                              const struct capture_plan *plan, struct error *error)
{
    const char *trace = getenv("STAND_IN_TRACE");
    const char *burst = getenv("STAND_IN_BURST");
    if (!trace || !burst) {
        show(settings, plan, error);
        return NULL;
    }

    processor.burst = strtoull(burst, NULL, 10);
    struct capture *capture = file_load(trace, GIBIBYTE, &processor.trace, error)
                                  ? real_open(pmu, settings, plan, error)
                                  : NULL;
    if (capture) {
        original = *capture;
        capture->stream.step = step;
        capture->stop = stop;
    }
    return capture;
}
