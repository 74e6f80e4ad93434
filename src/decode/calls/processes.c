#include "decode/calls/processes.h"

#include "agent/layout.h"
#include "core/sleds.h"
#include "model/recording.h"
#include "symbols/sections.h"
#include "symbols/stubs.h"

#define MOST_LIVE_PROCESSES 65536
#define MOST_RANGES 8192
#define MOST_SYMBOLS_READ_AHEAD 50000

enum exclusion_verdict {
    UNJUDGED,
    RECORDED,
    EXCLUDED,
};

void processes_start(struct processes *processes)
{
    processes->type = catalog_find_type(processes->catalog, TRACK_CALLS);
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
    vector_free(&processes->stubbed);
    vector_free(&processes->patched);
    map_free(&processes->by_key);
    string_map_free(&processes->modules);
}

struct process *processes_find(const struct processes *processes, uint64_t key)
{
    return map_get_pointer(&processes->by_key, key);
}

static uint64_t now_of(const struct processes *processes)
{
    return processes->observer ? processes->observer->now(processes->observer)
                               : processes->offline_start;
}

/* An emulator's clock, say, or an enclave's own. It is placed by when we heard of it. */
static void adopt_foreign_clock(struct processes *processes, struct process *process,
                                const struct sonde_process_notice *notice, uint64_t ticks)
{
    struct catalog *catalog = processes->catalog;

    process->timebase = timebase_of_rate(notice->clock_hz, ticks, now_of(processes));
    if (notice->clock == SONDE_CLOCK_COUNTER) {
        diagnostics_warn(diagnostics_of(catalog), "no-clock",
                         "the enclave's port has no clock, so calls are counted but not timed");
    } else if (notice->clock_hz) {
        metadata_set(metadata_of(catalog), METADATA_CLOCK,
                     "the target's own, at {megahertz:.3} MHz", (double)notice->clock_hz / 1e6);
    } else if (!processes->ever_announced) {
        track_type_set_clock(processes->type, UNIT_TICKS);
        metadata_set(metadata_of(catalog), METADATA_CLOCK, "the target's own, at an unknown rate");
    }
}

static void choose_timebase(struct processes *processes, struct process *process,
                            const struct sonde_process_notice *notice, uint64_t ticks)
{
    struct process_observer *observer = processes->observer;
    const struct timebase *shared = observer ? observer->find_timebase(observer, notice) : NULL;

    /* A library OS can have a CLOCK_MONOTONIC of its own. Gramine's is the time of day. */
    struct sonde_process_notice own_clock = *notice;
    if (shared && notice->clock == SONDE_CLOCK_MONOTONIC &&
        timebase_time(shared, ticks) > now_of(processes) + SECOND) {
        own_clock.clock_hz = SECOND;
        notice = &own_clock;
        shared = NULL;
    }

    process->shares_clock = shared;
    process->uses_counter = shared && notice->clock == SONDE_CLOCK_COUNTER;
    processes->uses_counter |= process->uses_counter;
    if (shared)
        process->timebase = *shared;
    else
        adopt_foreign_clock(processes, process, notice, ticks);

    bool is_in_ticks =
        !process->shares_clock && !notice->clock_hz && notice->clock != SONDE_CLOCK_COUNTER;
    if (is_in_ticks != (processes->type->clock == UNIT_TICKS))
        diagnostics_warn(diagnostics_of(processes->catalog), "clock-rate-unknown",
                         "one clock's rate is unknown, so its ticks are mixed with nanoseconds; "
                         "set clock_hz in the enclave's port");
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

static void switch_process(struct processes *processes, struct process *process, bool pauses,
                           uint64_t time)
{
    add_switch(process, pauses, time);
    if (processes->observer)
        processes->observer->note_switch(processes->observer, process, pauses, time);
}

static bool add_process(struct processes *processes, const struct sonde_notice *notice)
{
    const struct sonde_process_notice *details = (const void *)notice->words;
    if (processes_find(processes, notice->process) || processes->all.count >= MOST_LIVE_PROCESSES)
        return false;

    struct process *process = memory_new(struct process);
    process->key = notice->process;
    process->pid = details->pid ? details->pid : ++processes->last_enclave;
    process->pid_namespace = details->pid_namespace;
    process->is_ours = processes->observer && details->pid_namespace &&
                       details->pid_namespace == processes->observer->pid_namespace &&
                       details->pid > 0 && details->pid <= INT32_MAX;
    process->is_forked = details->is_forked;
    process->is_patched = details->is_patched && processes->observer;
    process->outer_pid = process->is_ours ? (int)process->pid : 0;
    if (process->is_patched && !process->is_ours)
        process->outer_pid = processes->observer->find_process(processes->observer, process);
    if (process->is_patched)
        vector_push(&process->ranges, (struct code_range){.size = (uint64_t)1 << SONDE_CODE_BITS,
                                                          .key = SONDE_PATCHED_KEY});
    process->sites = memory_zeroed(SITE_CACHE_SIZE, sizeof(*process->sites));

    choose_timebase(processes, process, details, notice->time);
    process->costs[0] = cost_of(process, details->exact_cost);
    process->costs[1] = cost_of(process, details->loose_cost);
    process->last_seen = MIN(timebase_time(&process->timebase, notice->time), now_of(processes));
    add_switch(process, details->paused, 0);
    if (processes->observer)
        processes->observer->note_start(processes->observer, process, details->paused);

    /* The same id again means an exec, or that the last owner is long gone. */
    vector_each(entry, &processes->all) {
        struct process *earlier = *entry;
        if (process->pid_namespace && earlier->pid_namespace == process->pid_namespace &&
            earlier->pid == process->pid && !earlier->is_dead) {
            earlier->is_dead = true;
            earlier->found_dead = now_of(processes);
            earlier->last_seen = process->last_seen;
        }
    }

    vector_push(&processes->all, process);
    map_put(&processes->by_key, process->key, (uintptr_t)process);
    processes->ever_announced++;
    return true;
}

/* The probe waits meanwhile. Done lazily, it would stall the counter while the program runs. */
static void read_lines_ahead(struct image *image)
{
    if (!image || image->symbols.count > MOST_SYMBOLS_READ_AHEAD)
        return;

    vector_each(symbol, &image->symbols)
        free(image_place_of_function(image, symbol->address).file);
}

/* Without it, the probe cannot find the sleds, nor even tell that there are any. */
static void check_note(struct processes *processes, const struct image *image)
{
    if (image && image->elf && (image->machine == EM_X86_64 || image->machine == EM_AARCH64) &&
        section_find(image->elf, ".sonde.probes") && !section_find(image->elf, SONDE_NOTE_SECTION))
        diagnostics_add_gaps(diagnostics_of(processes->catalog),
                             MESSAGE("sleds-off",
                                     "{path} has lost its section " SONDE_NOTE_SECTION
                                     ", so any sleds in it stay off, and their calls are missing",
                                     image->path),
                             "keep that section when stripping it", 1, 0);
}

static uint32_t name_module(struct processes *processes, const struct process *process,
                            const struct sonde_module_notice *details, size_t path_size)
{
    struct process_observer *observer = processes->observer;
    struct module module = {
        .path = text_copy_bytes(details + 1, path_size),
        .build_id.size = details->build_id_size,
    };
    memcpy(module.build_id.bytes, details->build_id, module.build_id.size);

    /* A child of fork has what its parent loaded, whatever has become of the file since. */
    uint64_t *known = string_map_at_format(&processes->modules, "%jx %jx %s %s",
                                           (uintmax_t)details->address, (uintmax_t)details->size,
                                           build_id_hex(&module.build_id).text, module.path);
    if (!*known || !(module.build_id.size || process->is_forked)) {
        if (observer)
            observer->resolve_path(observer, process, &module.path);
        *known = 1 + (uint64_t)symbolizer_module(processes->symbolizer, &module);
        check_note(processes, symbolizer_image(processes->symbolizer, (uint32_t)(*known - 1)));
    }
    free(module.path);

    uint32_t id = (uint32_t)(*known - 1);
    if (observer && id != NO_MODULE)
        observer->note_module(observer, process, &processes->catalog->modules.items[id]);
    return id;
}

/* An enclave knows its build id, and no path. */
static uint32_t name_enclave(struct processes *processes, const struct sonde_module_notice *details)
{
    struct module module = {.build_id.size = details->build_id_size};
    memcpy(module.build_id.bytes, details->build_id, module.build_id.size);

    struct image *image = image_cache_find_given(processes->images, &module);
    struct build_id_hex id = build_id_hex(&module.build_id);
    AUTO_FREE char *path = image ? text_copy(image->path) : text_format("enclave-%.8s", id.text);
    if (!image)
        diagnostics_warn(diagnostics_of(processes->catalog), WARNING_NO_SYMBOLS,
                         "an enclave's functions are shown as addresses; name its image, whose "
                         "build id is {build_id}, with --elf",
                         id.text);

    module.path = path;
    return symbolizer_module_of_image(processes->symbolizer, &module, image);
}

static bool add_module(struct processes *processes, struct process *process,
                       const struct sonde_notice *notice, size_t size)
{
    const struct sonde_module_notice *details = (const void *)notice->words;
    const char *path = (const char *)(details + 1);
    size_t path_size = size - sizeof(*notice) - sizeof(*details);
    struct code_range range = {details->code, details->size, details->address, NO_MODULE,
                               sonde_module_key(details, path, strnlen(path, path_size))};
    if (details->build_id_size > BUILD_ID_LONGEST || process->ranges.count >= MOST_RANGES)
        return false;

    bool is_identified =
        details->build_id_size && strncmp(path, SONDE_ENCLAVE_PATH, path_size) == 0;
    processes->has_enclave |= details->anchor || is_identified;
    if (details->anchor) {
        process->is_anchored = true;
        process->loaded = load_bias_by_anchor(processes->images, processes->catalog, SONDE_ANCHOR,
                                              details->anchor);
    } else if (is_identified) {
        range.module = name_enclave(processes, details);
    } else {
        range.module = name_module(processes, process, details, path_size);
    }
    vector_push(&process->ranges, range);

    if (process->uses_counter)
        read_lines_ahead(details->anchor ? process->loaded.image
                                         : symbolizer_image(processes->symbolizer, range.module));
    return true;
}

static void note_early_events(struct processes *processes, uint64_t untimed, uint64_t lost)
{
    if (untimed)
        diagnostics_warn(diagnostics_of(processes->catalog), "early-calls",
                         "some calls came before the C library was ready, as an ifunc resolver's "
                         "do; they are counted, but have no time and no caller");
    if (lost)
        diagnostics_add_gaps(
            diagnostics_of(processes->catalog),
            MESSAGE("early-calls-lost",
                    "more calls came before the C library was ready than the probe can keep"),
            "leave those functions out, with `sonde cc --exclude-function`", 1, lost);
}

static const struct code_range *find_range(const struct process *process, uint64_t code)
{
    vector_each(range, &process->ranges) {
        if (code - range->code < range->size)
            return range;
    }
    return NULL;
}

static void note_sleds_off(struct processes *processes, const struct process *process,
                           uint64_t code)
{
    const struct code_range *range = find_range(process, code);
    const char *path = range && range->module != NO_MODULE
                           ? processes->catalog->modules.items[range->module].path
                           : "a module";

    diagnostics_add_gaps(
        diagnostics_of(processes->catalog),
        MESSAGE("sleds-off",
                "the probes in {path} could not be switched on, so its calls are missing", path),
        "where code cannot be changed as it runs, link it with `sonde cc --no-sleds`", 1, 0);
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
        time = MIN(time, now_of(processes));

    const struct sonde_sleds_notice *sleds = (const void *)notice->words;
    switch (notice->type) {
    case SONDE_NOTICE_SLEDS:
        if (process->is_ours)
            processes->observer->switch_on_sleds(processes->observer, process, sleds->address);
        return true;
    case SONDE_NOTICE_SLEDS_OFF:
        note_sleds_off(processes, process, sleds->code);
        return true;
    case SONDE_NOTICE_LOADED:
        if (process->is_patched)
            processes->observer->note_loading(processes->observer, process, notice->words[0]);
        return true;
    case SONDE_NOTICE_MODULE:
        return add_module(processes, process, notice, size);
    case SONDE_NOTICE_EARLY:
        note_early_events(processes, notice->words[0], notice->words[1]);
        return true;
    case SONDE_NOTICE_EXIT:
        processes->exits += !process->exit_time;
        process->exit_time = MAX(time, 1);
        return true;
    case SONDE_NOTICE_PAUSE:
    case SONDE_NOTICE_RESUME:
        switch_process(processes, process, notice->type == SONDE_NOTICE_PAUSE, time);
        return true;
    default:
        return notice->type == SONDE_NOTICE_SNAPSHOT;
    }
}

uint32_t processes_add_patched(struct processes *processes, uint32_t module, uint64_t address,
                               const struct signature *signature)
{
    size_t number = MAX(processes->patched.count, 1 + (SONDE_TRIAL_CODE >> SONDE_FUNCTION_SHIFT));
    if (number >= SONDE_MOST_PATCHED)
        return 0;

    *vector_reach(&processes->patched, number) =
        (struct patched_function){module, address, signature};
    return (uint32_t)number << SONDE_FUNCTION_SHIFT;
}

const struct signature *processes_signature(const struct processes *processes,
                                            const struct process *process, uint64_t code)
{
    size_t number = code >> SONDE_FUNCTION_SHIFT;

    return process->is_patched && number < processes->patched.count
               ? processes->patched.items[number].signature
               : NULL;
}

void processes_switch(struct processes *processes, bool pauses, uint64_t time)
{
    vector_each(process, &processes->all)
        switch_process(processes, *process, pauses, time);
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

bool process_has_code(const struct process *process, uint64_t code)
{
    return find_range(process, code) || code & SONDE_CODE_ABSOLUTE;
}

uint64_t process_site_key(const struct process *process, uint64_t code)
{
    const struct code_range *range = find_range(process, code);
    return range ? range->key ^ (code - range->code) : 0;
}

static uint32_t name_address(struct processes *processes, const struct process *process,
                             uint32_t module, uint64_t address)
{
    if (process->is_anchored)
        return load_bias_find_entry(&process->loaded, processes->symbolizer,
                                    diagnostics_of(processes->catalog), address);

    /* The address that C gives an ifunc, or a function that a library defines, may be its stub's.
     */
    struct image *image = symbolizer_image(processes->symbolizer, module);
    if (image && !symbol_table_find(&image->symbols, address) &&
        !id_list_has(&processes->stubbed, module)) {
        vector_push(&processes->stubbed, module);
        stubs_name_as_targets(image);
    }
    return symbolizer_function(processes->symbolizer, module, address);
}

static uint32_t name_code(struct processes *processes, const struct process *process, uint64_t code)
{
    /* The mark takes the top bit, which in a real address repeats the one below it. */
    if (code & SONDE_CODE_ABSOLUTE)
        return name_address(processes, process, NO_MODULE, (uint64_t)((int64_t)(code << 1) >> 1));

    size_t number = code >> SONDE_FUNCTION_SHIFT;
    if (process->is_patched && code > SONDE_TRIAL_CODE + 1 && number < processes->patched.count)
        return symbolizer_function(processes->symbolizer, processes->patched.items[number].module,
                                   processes->patched.items[number].address);

    const struct code_range *range = find_range(process, code);
    if (!range || process->is_patched)
        return symbolizer_label(processes->symbolizer, "[unknown]");
    return name_address(processes, process, range->module, range->address + (code - range->code));
}

static bool is_excluded(struct processes *processes, uint32_t id)
{
    uint8_t *verdict = vector_reach(&processes->verdicts, id);

    if (*verdict == UNJUDGED) {
        const struct function *function = &processes->catalog->functions.items[id];
        struct exclusions own =
            exclusions_of_image(symbolizer_image(processes->symbolizer, function->module));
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
    uint32_t function = name_code(processes, process, code);
    if (is_excluded(processes, function))
        function = FUNCTION_EXCLUDED;
    pthread_mutex_unlock(&processes->naming_lock);

    if (code <= UINT32_MAX)
        __atomic_store_n(site, code << 32 | function, __ATOMIC_RELEASE);
    return function;
}
