#include "capture/pt/pmu.h"

#include "capture/procfs.h"
#include "decode/pt/formats/recorded.h"
#include "os/files.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* perf's defaults: an MTC every 8 crystal ticks and a PSB every 16K, or the nearest there is. */
#define USUAL_MTC_PERIOD 3
#define USUAL_PSB_PERIOD 3
#define FIELD_VALUES 16

enum feature_kind {
    IS_FLAG,
    IS_CHOICE, /* a mask of the values that a field may have */
    IS_COUNT,
};

static const struct feature {
    const char *name;
    const char *file; /* in caps/ */
    enum feature_kind kind;
    const char *subject;
} features[] = {
    {"topa", "topa_output", IS_FLAG, "output to a table of pages"},
    {"multi-topa", "topa_multiple_entries", IS_FLAG, "tables with several entries"},
    {"single-range", "single_range_output", IS_FLAG, "output to one range"},
    {"transport", "output_subsys", IS_FLAG, "output to a trace transport"},
    {"lip", "payloads_lip", IS_FLAG, "linear addresses in packets"},
    {"cr3", "cr3_filtering", IS_FLAG, "filtering by CR3"},
    {"filter", "ip_filtering", IS_FLAG, "filter ranges"},
    {"stop", "ip_filtering", IS_FLAG, "stop ranges"},
    {"ranges", "num_address_ranges", IS_COUNT, "address ranges"},
    {"mtc", "mtc", IS_FLAG, "MTC packets"},
    {"mtc-period", "mtc_periods", IS_CHOICE, "MTC periods"},
    {"cyc", "psb_cyc", IS_FLAG, "CYC packets"},
    {"cyc-threshold", "cycle_thresholds", IS_CHOICE, "CYC thresholds"},
    {"psb", "psb_cyc", IS_FLAG, "a choice of PSB period"},
    {"psb-period", "psb_periods", IS_CHOICE, "PSB periods"},
    {"ptwrite", "ptwrite", IS_FLAG, "PTWRITE"},
    {"power", "power_event_trace", IS_FLAG, "power events"},
};

static uint64_t read_number(const struct pt_pmu *pmu, const char *folder, const char *name,
                            int base)
{
    AUTO_FREE char *line = file_first_line("%s/%s%s", pmu->folder, folder, name);
    return line ? strtoull(line, NULL, base) : 0;
}

static const struct feature *find_feature(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (strlen(features[i].name) == length && strncmp(features[i].name, name, length) == 0)
            return &features[i];
    }
    return NULL;
}

static uint64_t capability(const struct pt_pmu *pmu, const char *name)
{
    return read_number(pmu, "caps/", find_feature(name, strlen(name))->file, 16);
}

static char *describe(const struct feature *feature, uint64_t value)
{
    if (feature->kind == IS_COUNT)
        return text_format("%" PRIu64, value);
    if (feature->kind == IS_FLAG)
        return text_copy(value ? "yes" : "no");

    char *list = NULL;
    for (unsigned bit = 0; bit < FIELD_VALUES; bit++) {
        if (value >> bit & 1)
            text_append(&list, " ", units_count(bit).text);
    }
    return list ? list : text_copy("none");
}

static bool require(const struct pt_pmu *pmu, const char *name, const uint64_t *number,
                    struct error *error)
{
    const struct feature *feature = find_feature(name, strlen(name));
    uint64_t value = capability(pmu, name);
    if (!value) {
        error_set(error, ERROR_UNSUPPORTED, "this processor's trace lacks %s", feature->subject);
        return error_advise(error, "`sonde doctor pt` lists what it has");
    }
    if (!number || (feature->kind == IS_COUNT ? *number <= value
                                              : *number < FIELD_VALUES && value >> *number & 1))
        return true;

    AUTO_FREE char *supported = describe(feature, value);
    error_set(error, ERROR_USAGE, "%" PRIu64 " is %s this processor's %s", *number,
              feature->kind == IS_COUNT ? "more than" : "not among", feature->subject);
    return error_advise(error, "it has: %s", supported);
}

/* Fails, saying why and what to do instead, if there is none. */
static bool pt_pmu_exists(const struct pt_pmu *pmu, struct error *error)
{
    if (access(pmu->folder, F_OK) == 0)
        return true;

    AUTO_FREE char *cpus = procfs_read(error, "/proc/cpuinfo");
    error_set(error, ERROR_UNSUPPORTED, "there is no Intel Processor Trace here: %s",
              !cpus || !strstr(cpus, "GenuineIntel") ? "the processor is not Intel's"
              : strstr(cpus, " intel_pt")            ? "the kernel does not offer its intel_pt PMU"
              : strstr(cpus, " hypervisor")          ? "the hypervisor does not pass it on"
                                            : "the processor is older than Broadwell, or hides it");
    return error_advise(error, "`sonde record calls` times every call on any machine; traces that "
                               "were taken elsewhere decode here");
}

/* format/NAME holds "config:14-17", or "config:9". */
static bool set_field(const struct pt_pmu *pmu, const char *name, uint64_t value,
                      struct perf_event_attr *attributes, struct error *error)
{
    if (!value)
        return true;

    AUTO_FREE char *format = file_first_line("%s/format/%s", pmu->folder, name);
    const char *bits = format ? text_after(format, "config:") : NULL;
    if (bits) {
        attributes->config |= value << strtoul(bits, NULL, 10) % 64;
        return true;
    }

    error_set(error, ERROR_UNSUPPORTED, "this kernel's intel_pt PMU has no setting '%s'", name);
    return error_advise(error, "use a newer kernel, or leave that option out");
}

/* With no text: the largest value that is not above the usual one, or else the smallest. */
static bool choose(const struct pt_pmu *pmu, const char *name, const char *text, uint64_t usual,
                   uint64_t *value, struct error *error)
{
    if (text)
        return units_parse_count(text, value, error) && require(pmu, name, value, error);

    uint64_t supported = capability(pmu, name);
    uint64_t lower = supported & ((UINT64_C(2) << usual) - 1);
    *value = (uint64_t)(lower       ? 63 - __builtin_clzll(lower)
                        : supported ? __builtin_ctzll(supported)
                                    : 0);
    return true;
}

static bool configure_packets(const struct pt_pmu *pmu, const struct pt_settings *settings,
                              struct perf_event_attr *attributes, uint64_t *mtc_period,
                              struct error *error)
{
    bool has_cyc = settings->has_cyc || settings->cyc_threshold;
    bool has_mtc = settings->mtc_period ||
                   (!settings->has_no_mtc && !settings->has_no_tsc && capability(pmu, "mtc"));
    bool has_ptwrite = settings->has_ptwrite || settings->has_fup_on_ptwrite;
    bool has_psb = settings->psb_period || capability(pmu, "psb");
    uint64_t ranges = settings->filters.count + settings->stop_ranges.count;
    uint64_t threshold = 0;
    uint64_t psb_period = 0;

    if ((has_mtc &&
         !(require(pmu, "mtc", NULL, error) &&
           choose(pmu, "mtc-period", settings->mtc_period, USUAL_MTC_PERIOD, mtc_period, error))) ||
        (has_cyc &&
         !(require(pmu, "cyc", NULL, error) &&
           choose(pmu, "cyc-threshold", settings->cyc_threshold, 0, &threshold, error))) ||
        (has_psb &&
         !(require(pmu, "psb", NULL, error) && choose(pmu, "psb-period", settings->psb_period,
                                                      USUAL_PSB_PERIOD, &psb_period, error))) ||
        (has_ptwrite && !require(pmu, "ptwrite", NULL, error)) ||
        (settings->has_power_events && !require(pmu, "power", NULL, error)) ||
        (ranges &&
         !(require(pmu, "filter", NULL, error) && require(pmu, "ranges", &ranges, error))))
        return false;

    /* Without "pt", the kernel turns branches on by itself; older ones have neither setting. */
    AUTO_FREE char *pass_through = file_first_line("%s/format/pt", pmu->folder);
    const struct {
        const char *name;
        uint64_t value;
    } fields[] = {
        {"pt", pass_through || settings->has_no_branches},
        {"branch", pass_through && !settings->has_no_branches},
        {"tsc", !settings->has_no_tsc},
        {"mtc", has_mtc},
        {"mtc_period", *mtc_period},
        {"cyc", has_cyc},
        {"cyc_thresh", threshold},
        {"psb_period", psb_period},
        {"noretcomp", settings->has_no_return_compression},
        {"ptw", has_ptwrite},
        {"fup_on_ptw", settings->has_fup_on_ptwrite},
        {"pwr_evt", settings->has_power_events},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!set_field(pmu, fields[i].name, fields[i].value, attributes, error))
            return false;
    }
    return true;
}

bool pt_pmu_configure(const struct pt_pmu *pmu, const struct pt_settings *settings,
                      struct perf_event_attr *attributes, struct pt_timing *timing,
                      struct error *error)
{
    if (!pt_pmu_exists(pmu, error))
        return false;

    *timing = (struct pt_timing){.nominal_ratio = read_number(pmu, "", "max_nonturbo_ratio", 10)};
    AUTO_FREE char *ratio = file_first_line("%s/tsc_art_ratio", pmu->folder);
    if (ratio && strchr(ratio, ':')) {
        timing->tsc_ticks = strtoull(ratio, NULL, 10);
        timing->crystal_ticks = strtoull(strchr(ratio, ':') + 1, NULL, 10);
    }

    /* The clock stays perf's own, the only one that the kernel relates to the TSC. */
    *attributes = perf_event_describe((uint32_t)read_number(pmu, "", "type", 10), 0);
    attributes->sample_type = PT_RECORD_FIELDS;
    attributes->sample_period = 1;
    attributes->exclude_user = settings->is_kernel_only;
    attributes->exclude_kernel = settings->is_user_only;
    return configure_packets(pmu, settings, attributes, &timing->mtc_period, error);
}

void pt_pmu_diagnose(const struct pt_pmu *pmu, finding_list *findings)
{
    struct perf_event_attr attributes;
    struct pt_timing timing;
    struct error error;
    if (!pt_pmu_configure(pmu, &(struct pt_settings){.is_user_only = true}, &attributes, &timing,
                          &error)) {
        finding_add(findings, VERDICT_BAD, "processor", text_copy(error.cause), error.remedy);
        return;
    }

    int refusal = perf_event_try(&attributes);
    if (refusal)
        perf_event_explain(refusal, &error);
    finding_add(findings, refusal ? VERDICT_BAD : VERDICT_GOOD, "permission",
                text_copy(refusal ? error.cause : "you may trace"), refusal ? error.remedy : NULL);

    for (size_t i = 0; i < COUNT_OF(features); i++) {
        uint64_t value = capability(pmu, features[i].name);
        AUTO_FREE char *text = describe(&features[i], value);
        finding_add(findings, value ? VERDICT_GOOD : VERDICT_LIMITED, features[i].name,
                    text_format("%s: %s", features[i].subject, text), NULL);
    }
    finding_add(findings, VERDICT_GOOD, "clock",
                text_format("nominal ratio %" PRIu64 "; %" PRIu64 " TSC ticks in %" PRIu64
                            " of the crystal's",
                            timing.nominal_ratio, timing.tsc_ticks, timing.crystal_ticks),
                NULL);
}

enum feature_answer pt_pmu_has(const struct pt_pmu *pmu, const char *feature, struct error *error)
{
    const char *value = strchr(feature, '=');
    const struct feature *known = find_feature(feature, strcspn(feature, "="));
    uint64_t number;

    if (strcmp(feature, "pt") != 0 && (!known || (value && known->kind == IS_FLAG))) {
        AUTO_FREE char *names = text_copy("pt");
        for (size_t i = 0; i < COUNT_OF(features); i++) {
            text_append(&names, ", ", features[i].name);
            text_append(&names, "", features[i].kind == IS_FLAG ? "" : "=N");
        }
        error_set(error, ERROR_USAGE, "there is no feature '%s'", feature);
        error_advise(error, "there are: %s", names);
        return FEATURE_UNKNOWN;
    }
    if (value && !units_parse_count(value + 1, &number, error))
        return FEATURE_UNKNOWN;
    return pt_pmu_exists(pmu, error) &&
                   (!known || require(pmu, known->name, value ? &number : NULL, error))
               ? FEATURE_PRESENT
               : FEATURE_ABSENT;
}

/* Mapped read-only, the area is a ring that the processor overwrites. */
static int map_area(const struct perf_ring *ring, struct pt_aux *aux)
{
    struct perf_event_mmap_page *control = ring->control;

    control->aux_offset = control->data_offset + control->data_size;
    control->aux_size = aux->size;
    void *data = mmap(NULL, aux->size, aux->overwrites ? PROT_READ : PROT_READ | PROT_WRITE,
                      MAP_SHARED, ring->descriptor, (off_t)control->aux_offset);
    if (data == MAP_FAILED)
        return errno;

    aux->control = control;
    aux->data = data;
    return 0;
}

const struct pt_pmu pt_kernel_pmu = {"/sys/bus/event_source/devices/intel_pt", map_area};
