#include "decode/perf/event_names.h"

#include "base/vector.h"

#include <inttypes.h>

#define MODIFIERS "ukhIGHpPSDWeb"

/* By enum perf_hw_id and enum perf_sw_ids. */
static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};
static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

static const struct {
    const char *alias;
    const char *name;
} aliases[] = {
    {"cpu-cycles", "cycles"},  {"cpu_cycles", "cycles"},   {"branch-instructions", "branches"},
    {"faults", "page-faults"}, {"cs", "context-switches"}, {"migrations", "cpu-migrations"},
};

/* How the PMUs of cores are named: Intel's, then Arm's and Apple's. */
static const char *const core_prefixes[] = {"cpu/", "cpu_", "armv7_", "armv8_", "armv9_", "apple_"};

/* A byte each for the cache, the operation and the result; see perf_event_open(2). */
static char *name_of_cache_event(uint32_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const operations[][2] = {
        {"loads", "load-misses"},
        {"stores", "store-misses"},
        {"prefetches", "prefetch-misses"},
    };
    uint32_t cache = config & 0xff;
    uint32_t operation = config >> 8 & 0xff;
    uint32_t result = config >> 16;

    if (cache >= COUNT_OF(caches) || operation >= COUNT_OF(operations) || result > 1)
        return NULL;
    return text_format("%s-%s", caches[cache], operations[operation][result]);
}

static char *name_without_modifiers(const struct perf_event_attr *event)
{
    uint64_t config = event->config;
    uint32_t number = (uint32_t)config;

    if (event->type == PERF_TYPE_HARDWARE && number < COUNT_OF(hardware_names))
        return text_copy(hardware_names[number]);
    if (event->type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software_names))
        return text_copy(software_names[config]);
    if (event->type == PERF_TYPE_RAW)
        return text_format("r%" PRIx64, config);

    char *name = event->type == PERF_TYPE_HW_CACHE ? name_of_cache_event(number) : NULL;
    return name ? name : text_format("type%" PRIu32 "/config=0x%" PRIx64 "/", event->type, config);
}

char *perf_event_name_from_attributes(const struct perf_event_attr *event)
{
    char *name = name_without_modifiers(event);

    if (event->exclude_kernel != event->exclude_user)
        text_append(&name, ":", event->exclude_kernel ? "u" : "k");
    return name;
}

/* What follows "cpu_core/" or the like; or null. */
static const char *after_core(const char *name)
{
    const char *slash = strchr(name, '/');

    for (size_t i = 0; slash && i < COUNT_OF(core_prefixes); i++) {
        if (text_after(name, core_prefixes[i]))
            return slash + 1;
    }
    return NULL;
}

char *perf_event_base_name(const char *name)
{
    name = after_core(name) ? after_core(name) : name;

    /* A tracepoint has a colon of its own, and another PMU's event has its name between slashes. */
    char *base = text_copy(name);
    char *slash = strrchr(base, '/');
    if (slash)
        *slash = '\0';
    slash = strchr(base, '/');
    if (slash && (!slash[1] || text_after(slash, "/period=") || text_after(slash, "/freq=")))
        *slash = '\0';

    char *colon = strrchr(base, ':');
    if (colon && !colon[1 + strspn(colon + 1, MODIFIERS)])
        *colon = '\0';

    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(base, aliases[i].alias) == 0)
            text_replace(&base, text_copy(aliases[i].name));
    }
    return base;
}

static bool starts_with_part(const char *name, const char *wanted)
{
    const char *rest = name && *wanted ? text_after(name, wanted) : NULL;

    return rest && (strchr(":/,", *rest) || rest[-1] == '/');
}

bool perf_event_name_matches(const char *name, const char *wanted)
{
    if (starts_with_part(name, wanted) || starts_with_part(after_core(name), wanted))
        return true;
    if (strchr(wanted, ':') || (strchr(wanted, '/') && !after_core(wanted)))
        return false;

    /* By another spelling, but on the kind of core that was asked for, if one was. */
    size_t core_length = after_core(wanted) ? (size_t)(after_core(wanted) - wanted) : 0;
    AUTO_FREE char *ours = perf_event_base_name(name);
    AUTO_FREE char *theirs = perf_event_base_name(wanted);
    return strcmp(ours, theirs) == 0 && strncmp(name, wanted, core_length) == 0;
}

bool perf_event_is_on_other_core(const struct perf_event_attr *event, const char *name,
                                 const struct perf_event_attr *other, const char *other_name)
{
    if (event->exclude_user != other->exclude_user ||
        event->exclude_kernel != other->exclude_kernel)
        return false;

    /* The top half of a generic event's number picks the PMU. */
    if (event->type == other->type &&
        (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE))
        return event->config != other->config && (uint32_t)event->config == (uint32_t)other->config;

    if (!after_core(name) || !after_core(other_name) ||
        strncmp(name, other_name, (size_t)(after_core(name) - name)) == 0)
        return false;

    /* Terms such as a load's least latency may differ between the cores. */
    AUTO_FREE char *ours = perf_event_base_name(name);
    AUTO_FREE char *theirs = perf_event_base_name(other_name);
    size_t length = strchr(ours, '=') && strcspn(ours, "=") < strcspn(ours, ",")
                        ? strlen(ours)
                        : strcspn(ours, ",");
    return strncmp(ours, theirs, length) == 0 && strchr(",", theirs[length]);
}
