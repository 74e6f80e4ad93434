#include "sources/calls/processes.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define MOST_LIVE_PROCESSES 65536
#define MOST_RANGES 8192

enum exclusion_verdict {
    UNJUDGED,
    RECORDED,
    EXCLUDED,
};

void processes_start(struct processes *processes, struct catalog *catalog, struct library *library,
                     const struct host_clock *clock, const struct exclusions *exclusions)
{
    struct stat status;

    *processes = (struct processes){
        .catalog = catalog,
        .namer = namer_create(catalog, library),
        .clock = clock,
        .exclusions = exclusions,
        .pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0,
    };
    pthread_mutex_init(&processes->naming_lock, NULL);
}

static void free_process(struct process *process)
{
    vector_free(&process->switches);
    vector_free(&process->ranges);
    free(process->sites);
    free(process);
}

void processes_free(struct processes *processes)
{
    vector_each(process, &processes->all)
        free_process(*process);
    vector_free(&processes->all);
    vector_free(&processes->verdicts);
    map_free(&processes->by_key);
    namer_free(processes->namer);
}

struct process *processes_find(const struct processes *processes, uint64_t key)
{
    return map_get_pointer(&processes->by_key, key);
}

static void choose_timebase(const struct host_clock *clock, struct process *process,
                            const struct sonde_process_notice *notice, uint64_t ticks)
{
    unsigned machine = notice->machine == EM_386 ? EM_X86_64 : (unsigned)notice->machine;

    process->shares_clock = true;
    if (notice->clock == SONDE_CLOCK_MONOTONIC) {
        process->timebase = clock->monotonic;
    } else if (notice->clock == SONDE_CLOCK_CPU && clock->uses_cpu &&
               machine == cpu_clock_machine()) {
        process->timebase = clock->cpu;
    } else {
        /* An emulator's clock, say. It is placed by when we heard of it. */
        process->timebase = timebase_of_rate(notice->clock_hz, ticks, host_clock_now(clock));
        process->shares_clock = false;
    }
}

static uint32_t cost_of(const struct process *process, uint64_t ticks)
{
    _Static_assert(COST_SCALE == 1 << SONDE_COST_FRACTION_BITS, "costs keep their scale");
    return (uint32_t)MIN(timebase_length(&process->timebase, ticks), UINT32_MAX);
}

static void add_switch(struct process *process, bool pauses, uint64_t time)
{
    bool is_paused = process->switches.count && vector_last(&process->switches)->pauses;
    if (pauses == is_paused)
        return;

    uint64_t last = process->switches.count ? vector_last(&process->switches)->time : 0;
    vector_push(&process->switches, (struct pause_switch){MAX(time, last), pauses});
}

static bool add_process(struct processes *processes, const struct sonde_notice *notice)
{
    const struct sonde_process_notice *details = (const void *)notice->words;
    if (processes_find(processes, notice->process) || processes->all.count >= MOST_LIVE_PROCESSES)
        return false;

    struct process *process = memory_new(struct process);
    process->key = notice->process;
    process->pid = details->pid;
    process->pid_namespace = details->pid_namespace;
    process->is_ours = details->pid_namespace &&
                       details->pid_namespace == processes->pid_namespace && details->pid > 0 &&
                       details->pid <= INT32_MAX;
    process->sites = memory_zeroed(SITE_CACHE_SIZE, sizeof(*process->sites));

    choose_timebase(processes->clock, process, details, notice->time);
    process->costs[0] = cost_of(process, details->exact_cost);
    process->costs[1] = cost_of(process, details->loose_cost);
    process->last_seen =
        MIN(timebase_time(&process->timebase, notice->time), host_clock_now(processes->clock));
    add_switch(process, details->paused, 0);

    /* The same id again means an exec, or that the last owner is long gone. */
    vector_each(entry, &processes->all) {
        struct process *earlier = *entry;
        if (process->pid_namespace && earlier->pid_namespace == process->pid_namespace &&
            earlier->pid == process->pid && !earlier->is_dead) {
            earlier->is_dead = true;
            earlier->found_dead = host_clock_now(processes->clock);
            earlier->last_seen = process->last_seen;
        }
    }

    vector_push(&processes->all, process);
    map_put(&processes->by_key, process->key, (uintptr_t)process);
    processes->ever_announced++;
    return true;
}

static bool add_module(struct processes *processes, struct process *process,
                       const struct sonde_notice *notice, size_t size)
{
    const struct sonde_module_notice *details = (const void *)notice->words;
    if (details->build_id_size > BUILD_ID_LONGEST || process->ranges.count >= MOST_RANGES)
        return false;

    struct module module = {
        .path = text_copy_bytes(details + 1, size - sizeof(*notice) - sizeof(*details)),
        .build_id.size = details->build_id_size,
    };
    memcpy(module.build_id.bytes, details->build_id, module.build_id.size);

    struct code_range range = {details->code, details->size, details->address,
                               namer_module(processes->namer, &module)};
    vector_push(&process->ranges, range);
    free(module.path);
    return true;
}

bool processes_take_notice(struct processes *processes, const struct sonde_notice *notice,
                           size_t size)
{
    if (notice->type == SONDE_NOTICE_PROCESS)
        return add_process(processes, notice);

    struct process *process = processes_find(processes, notice->process);
    if (!process)
        return false;

    uint64_t time = timebase_time(&process->timebase, notice->time);
    if (process->shares_clock)
        time = MIN(time, host_clock_now(processes->clock));

    switch (notice->type) {
    case SONDE_NOTICE_MODULE:
        return add_module(processes, process, notice, size);
    case SONDE_NOTICE_EXIT:
        process->exit_time = time;
        return true;
    case SONDE_NOTICE_PAUSE:
    case SONDE_NOTICE_RESUME:
        add_switch(process, notice->type == SONDE_NOTICE_PAUSE, time);
        return true;
    default:
        return notice->type == SONDE_NOTICE_SNAPSHOT;
    }
}

void processes_switch(struct processes *processes, bool pauses, uint64_t time)
{
    vector_each(process, &processes->all)
        add_switch(*process, pauses, time);
}

void processes_check(struct processes *processes, uint64_t now)
{
    vector_each(entry, &processes->all) {
        struct process *process = *entry;
        if (process->is_dead)
            continue;

        process->is_dead = process->is_ours && kill((pid_t)process->pid, 0) != 0 && errno == ESRCH;
        *(process->is_dead ? &process->found_dead : &process->last_seen) = now;
    }
}

void processes_prune(struct processes *processes, uint64_t scan_start)
{
    size_t kept = 0;

    vector_each(entry, &processes->all) {
        struct process *process = *entry;
        if (process->is_dead && process->found_dead < scan_start && !process->thread_count) {
            map_remove(&processes->by_key, process->key);
            free_process(process);
        } else {
            processes->all.items[kept++] = process;
        }
    }
    processes->all.count = kept;
}

static uint32_t name_code(struct namer *namer, const struct process *process, uint64_t code)
{
    if (code & SONDE_CODE_ABSOLUTE)
        return namer_function(namer, NO_MODULE, code & ~SONDE_CODE_ABSOLUTE);

    vector_each(range, &process->ranges) {
        if (code - range->code < range->size)
            return namer_function(namer, range->module, range->address + (code - range->code));
    }
    return namer_label(namer, "[unknown]");
}

static bool is_excluded(struct processes *processes, uint32_t id)
{
    uint8_t *verdict = vector_reach(&processes->verdicts, id);

    if (*verdict == UNJUDGED) {
        const struct function *function = &processes->catalog->functions.items[id];
        struct exclusions own =
            exclusions_of_image(namer_image(processes->namer, function->module));
        bool excluded = exclusions_cover(&own, function->name, function->file) ||
                        exclusions_cover(processes->exclusions, function->name, function->file);
        *verdict = excluded ? EXCLUDED : RECORDED;
        exclusions_free(&own);
    }
    return *verdict == EXCLUDED;
}

uint32_t processes_resolve(struct processes *processes, struct process *process, uint64_t code)
{
    uint64_t *site = process_site(process, code);
    uint64_t cached = __atomic_load_n(site, __ATOMIC_ACQUIRE);
    if (cached >> 32 == code && code)
        return (uint32_t)cached;

    pthread_mutex_lock(&processes->naming_lock);
    uint32_t function = name_code(processes->namer, process, code);
    if (is_excluded(processes, function))
        function = FUNCTION_EXCLUDED;
    pthread_mutex_unlock(&processes->naming_lock);

    if (code <= UINT32_MAX)
        __atomic_store_n(site, code << 32 | function, __ATOMIC_RELEASE);
    return function;
}
