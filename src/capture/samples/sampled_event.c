#include "capture/samples/sampled_event.h"

#include "capture/procfs.h"
#include "decode/perf/record.h"
#include "decode/perf/stack.h"
#include "symbols/kernel.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

static uint64_t frequency_of(const struct samples_settings *settings)
{
    uint64_t limit =
        (uint64_t)procfs_kernel_setting("perf_event_max_sample_rate", SAMPLES_FREQUENCY);
    return MIN(settings->frequency ? settings->frequency : SAMPLES_FREQUENCY, limit);
}

static bool ask_for_stacks(const struct samples_settings *settings, struct perf_event_attr *event,
                           struct error *error)
{
    const struct stack_machine *machine = stack_find_machine(NULL);
    uint64_t size = settings->stack_size ? settings->stack_size : SAMPLES_STACK_SIZE;

    if (settings->stacks != STACKS_NONE)
        event->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (settings->stacks != STACKS_NONE && machine && machine->link_register) {
        event->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR;
        event->sample_regs_user = event->sample_regs_intr = machine->link_register;
    }
    if (settings->stacks != STACKS_DWARF && (settings->stacks != STACKS_BEST || !machine))
        return true;
    if (!machine) {
        error_set(error, ERROR_UNSUPPORTED, "sonde unwinds by DWARF only on x86 and AArch64");
        return error_advise(error, "build with -fno-omit-frame-pointer, and use --stacks fp");
    }

    event->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event->exclude_callchain_user = settings->stacks == STACKS_DWARF;
    event->sample_regs_user = machine->registers;
    event->sample_stack_user = (uint32_t)MIN((size + 7) / 8 * 8, SAMPLES_LARGEST_STACK_SIZE);
    return true;
}

static bool choose_privilege(const struct samples_settings *settings, struct perf_event_attr *event,
                             struct error *error)
{
    event->exclude_user = settings->is_kernel_only;
    event->exclude_kernel = event->exclude_callchain_kernel = settings->is_user_only;

    int failure = perf_event_try(event);
    if ((failure == EACCES || failure == EPERM) && !settings->is_user_only) {
        event->exclude_kernel = event->exclude_callchain_kernel = 1;
        failure = perf_event_try(event);
        if (!failure && settings->is_kernel_only) {
            error_set(error, ERROR_PERMISSION, "this user may not sample the kernel");
            return error_advise(error, SAMPLES_KERNEL_REMEDY);
        }
    }
    return !failure || perf_event_explain(failure, error);
}

bool sampled_event_choose(const struct samples_settings *settings, struct perf_event_attr *event,
                          struct error *error)
{
    *event = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    event->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    event->freq = 1;
    event->sample_freq = frequency_of(settings);
    event->use_clockid = 1;
    event->clockid = CLOCK_MONOTONIC;
    if (!ask_for_stacks(settings, event, error) || !choose_privilege(settings, event, error))
        return false;

    event->read_format = PERF_READ_LOST;
    if (perf_event_try(event))
        event->read_format = 0;

    struct perf_event_attr cycles = *event;
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = PERF_COUNT_HW_CPU_CYCLES;
    if (settings->event != EVENT_CHOICE_CLOCK && !perf_event_try(&cycles)) {
        *event = cycles;
    } else if (settings->event == EVENT_CHOICE_CYCLES) {
        error_set(error, ERROR_UNSUPPORTED, "this machine has no cycle counter that can interrupt");
        return error_advise(error, "virtual machines often lack one; leave out --event");
    }
    return true;
}

void sampled_event_describe(const struct samples_settings *settings,
                            const struct perf_event_attr *event, bool is_in_kernel,
                            struct catalog *catalog)
{
    static const char *const methods[] = {
        [STACKS_BEST] = "by tables or frame pointers, from copies",
        [STACKS_FRAME_POINTERS] = "by frame pointers",
        [STACKS_DWARF] = "by DWARF",
        [STACKS_NONE] = "none",
    };
    uint64_t frequency = event->sample_freq;

    metadata_set(metadata_of(catalog), METADATA_EVENT, "{name} at {hertz} Hz, in {scope}",
                 event->type == PERF_TYPE_HARDWARE ? "cycles" : "cpu-clock", frequency,
                 event->exclude_kernel ? "user code"
                 : event->exclude_user ? "the kernel"
                                       : "user code and the kernel");
    metadata_set(metadata_of(catalog), METADATA_STACKS, "{method}",
                 is_in_kernel ? "by tables or frame pointers, in the kernel"
                              : methods[settings->stacks]);

    if (frequency < settings->frequency)
        diagnostics_warn(diagnostics_of(catalog), "rate-lowered",
                         "sampled at {hertz} Hz, not {asked_hertz}: raise "
                         "kernel.perf_event_max_sample_rate for more",
                         frequency, settings->frequency);
}

struct event_totals sampled_event_totals(const perf_event *instances)
{
    struct event_totals all = {0};

    vector_each(instance, instances) {
        struct event_totals one = {0};
        if (read(instance->descriptor, &one, sizeof(one)) > 0) {
            all.count += one.count;
            all.lost += one.lost;
        }
    }
    return all;
}

void sampled_event_diagnose(finding_list *findings)
{
    struct perf_event_attr event;
    struct error error;
    if (!sampled_event_choose(&(struct samples_settings){0}, &event, &error)) {
        finding_add(findings, VERDICT_BAD, "perf events", text_copy(error.cause), error.remedy);
        return;
    }

    if (event.type == PERF_TYPE_HARDWARE)
        finding_add(findings, VERDICT_GOOD, "event", text_copy("cycles"), NULL);
    else
        finding_add(
            findings, VERDICT_LIMITED, "event",
            text_copy("cpu-clock, because there is no cycle counter"),
            "time with interrupts off piles up where they come back on; the report says where");

    if (event.exclude_kernel) {
        finding_add(findings, VERDICT_LIMITED, "kernel", text_copy("this user may not sample it"),
                    SAMPLES_KERNEL_REMEDY);
        return;
    }

    struct image *symbols = kernel_open_symbols(&error);
    if (symbols)
        finding_add(findings, VERDICT_GOOD, "kernel", text_copy("it can be sampled, with names"),
                    NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "kernel", text_copy(error.cause), error.remedy);
    image_close(symbols);
}
