/* What `sonde doctor calls` checks. */
#include "capture/calls/calls.h"

#include "base/units.h"
#include "capture/calls/host_clock.h"
#include "capture/calls/region.h"
#include "capture/perf_event/events.h"
#include "instrument/probe_files.h"
#include "os/files.h"
#include "os/workers.h"

static void check_probe_files(finding_list *findings)
{
    struct probe_files files;
    struct error error;

    if (probe_files_find(&files, &error))
        finding_add(findings, VERDICT_GOOD, "probe", path_directory(files.archive), NULL);
    else
        finding_add(findings, VERDICT_BAD, "probe", text_copy(error.cause), error.remedy);
    probe_files_free(&files);
}

static void check_compilers(finding_list *findings)
{
    static const char *const compilers[] = {"gcc", "g++", "clang", "clang++"};
    char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        AUTO_FREE char *path = path_of_command(compilers[i]);
        if (path)
            text_append(&found, ", ", compilers[i]);
    }

    if (found)
        finding_add(findings, VERDICT_GOOD, "compilers", found, NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "compilers", text_copy("neither gcc nor clang"),
                    "install one to use `sonde cc`; programs built elsewhere can be recorded");
}

static void check_clock(finding_list *findings)
{
    const char *fault = cpu_clock_fault();
    if (fault) {
        finding_add(findings, VERDICT_LIMITED, "clock", text_copy(fault),
                    "probes will ask the kernel for the time, at about ten times the cost");
        return;
    }

    struct host_clock clock;
    host_clock_start(&clock, true);
    finding_add(findings, VERDICT_GOOD, "clock",
                text_format("%s, at %.0f MHz", cpu_clock_name(), timebase_hertz(&clock.cpu) / 1e6),
                NULL);
}

static void check_buffer(finding_list *findings)
{
    struct region region;
    struct error error;
    struct region_plan plan = {.place.directory = CALLS_BUFFER_DIRECTORY,
                               .buffer_size = CALLS_BUFFER_SIZE};

    if (region_create(&region, &plan, &error)) {
        uint64_t size = region.open_blocks << region.geometry.blocks.slot_shift;
        bool is_enough = size >= CALLS_BUFFER_SIZE;
        finding_add(findings, is_enough ? VERDICT_GOOD : VERDICT_LIMITED, "buffer",
                    text_format("%s in %s", units_size(size).text, plan.place.directory),
                    is_enough ? NULL : "threads will wait more; make room, or use --buffer-dir");
    } else {
        finding_add(findings, VERDICT_BAD, "buffer", text_copy(error.cause), error.remedy);
    }
    region_free(&region);
}

static void check_descendants(finding_list *findings)
{
    struct perf_event_attr like = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    struct perf_event_attr sideband = perf_event_describe_sideband(&like);

    if (perf_event_try(&sideband) == 0)
        finding_add(findings, VERDICT_GOOD, "descendants", text_copy("reported by the kernel"),
                    NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "descendants", text_copy("no perf events"),
                    "a short-lived one whose probes do not connect may go unnoticed; run as root, "
                    "or lower kernel.perf_event_paranoid to 2");
}

static void check_processors(finding_list *findings)
{
    size_t count = workers_processor_count();

    finding_add(findings, count > 1 ? VERDICT_GOOD : VERDICT_LIMITED, "processors",
                text_format("%zu", count),
                count > 1 ? NULL
                          : "the recorder will interrupt the program, and inflate its times");
}

void calls_diagnose(finding_list *findings)
{
    check_probe_files(findings);
    check_compilers(findings);
    check_clock(findings);
    check_buffer(findings);
    check_descendants(findings);
    check_processors(findings);
}
