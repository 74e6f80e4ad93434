#include "sources/calls/calls.h"

#include "base/files.h"
#include "base/units.h"
#include "sources/calls/drain.h"
#include "sources/calls/probe_files.h"
#include "sources/syscalls/syscalls.h"

#include <errno.h>
#include <sys/wait.h>
#include <time.h>

/* A busy thread fills a block in about 100 µs, and the default buffer in 15 ms. */
#define IDLE_TIME (500 * MICROSECOND)
#define MOST_PACKERS 16
#define COUNTER_PERIOD MICROSECOND
#define LONGEST_COUNTER_PERIOD (500 * MICROSECOND)

enum clock_choice {
    CHOOSE_BEST,
    CHOOSE_CPU,
    CHOOSE_MONOTONIC,
    CHOOSE_COUNTER,
};

struct calls_settings {
    int when_full;
    int clock;
    uint64_t clock_period;
    struct region_place place;
    uint64_t buffer_size;
    uint64_t packers;
    bool no_preload;
    bool with_syscalls;
    struct exclusions exclusions;
};

#define SETTING(member) offsetof(struct calls_settings, member)

static const struct option_spec calls_options[] = {
    {"when-full", 0, OPTION_CHOICE, SETTING(when_full), "wait|drop",
     "what a thread does when the buffer is full (default: wait)"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE", "the buffer's size (default: 8M)"},
    {"buffer-dir", 0, OPTION_TEXT, SETTING(place.directory), "DIR",
     "where the buffer lives (default: " CALLS_BUFFER_DIRECTORY ")"},
    {"clock", 0, OPTION_CHOICE, SETTING(clock), "auto|cpu|monotonic|counter",
     "the processor's, the kernel's, or the recorder's (default: auto)"},
    {"clock-period", 0, OPTION_TIME, SETTING(clock_period), "TIME",
     "how often the recorder's counter ticks (default: 1us)"},
    {"shared", 0, OPTION_TEXT, SETTING(place.shared), "FILE",
     "keep the buffer in this file, for an enclave or a virtual machine"},
    {"offset", 0, OPTION_SIZE, SETTING(place.offset), "N", "where in that file (default: 0)"},
    {"size", 0, OPTION_SIZE, SETTING(place.size), "N", "how much of it (default: the rest)"},
    {"inherit", 0, OPTION_FLAG, SETTING(place.is_inherited), NULL,
     "give the command the buffer as an open descriptor, not a path"},
    {"exclude-function", 0, OPTION_LIST, SETTING(exclusions.functions), "GLOB",
     "leave these out; their probes still run, unlike with `sonde cc`"},
    {"exclude-file", 0, OPTION_LIST, SETTING(exclusions.files), "GLOB",
     "likewise, the functions defined in these source files"},
    {"syscalls", 0, OPTION_FLAG, SETTING(with_syscalls), NULL,
     "show system calls too, under the functions that made them"},
    {"packers", 0, OPTION_COUNT, SETTING(packers), "N",
     "threads that pack events (default: half the processors)"},
    {"no-preload", 0, OPTION_FLAG, SETTING(no_preload), NULL,
     "do not set LD_PRELOAD; the executable must come from `sonde cc`"},
    {0},
};

struct calls {
    struct capture capture;
    char *const *command;
    struct host_clock clock;
    struct region region;
    struct ticker ticker;
    struct namer *namer;
    struct drain drain;
    uint64_t switches;
    const struct calls_settings *settings;
};

static struct calls *calls_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct calls, capture);
}

/* An enclave tells only when it attaches whether it has a clock, and calibrates before that. */
static void steer_ticker(struct calls *calls)
{
    const struct processes *processes = &calls->drain.context.processes;

    ticker_run(&calls->ticker, calls->settings->clock == CHOOSE_COUNTER ||
                                   processes->uses_counter ||
                                   (calls->settings->place.shared && !processes->ever_announced));
    if (processes->uses_counter && calls->drain.lanes.count && !calls->ticker.watched_from)
        ticker_watch(&calls->ticker);
}

static enum step step_calls(struct stream *stream, struct sink *sink, struct error *error)
{
    struct calls *calls = CONTAINER_OF(stream, struct calls, capture.stream);
    const struct processes *processes = &calls->drain.context.processes;

    steer_ticker(calls);
    pulse_beat();
    enum step step = drain_step(&calls->drain, sink, DRAIN_FULL_BLOCKS, error);
    if (step != STEP_IDLE)
        return step;
    if (!calls->command && processes->exits && processes->exits == processes->ever_announced)
        return STEP_END;
    if (!pulse_current)
        return STEP_IDLE;

    ticker_idle(&calls->ticker);
    return STEP_BUSY;
}

static uint64_t now_of_calls(struct capture *capture)
{
    return host_clock_now(&calls_of(capture)->clock);
}

static void pause_calls(struct capture *capture, bool paused)
{
    struct calls *calls = calls_of(capture);

    calls->switches = (calls->switches | 1) + 1 + paused;
    region_store(&calls->region.header->switches, calls->switches);
    processes_switch(&calls->drain.context.processes, paused, host_clock_now(&calls->clock));

    /* A fast path looks at the switch when its window of ticks runs out. */
    const struct timebase *timebase = calls->clock.uses_cpu && !calls->ticker.is_running
                                          ? &calls->clock.cpu
                                          : &calls->clock.monotonic;
    uint64_t window = MIN(timebase_length(timebase, SONDE_TICKS_WINDOW), 2 * MILLISECOND);
    for (uint64_t end = units_now() + window; pulse_current && units_now() < end;)
        ticker_idle(&calls->ticker);
    if (!pulse_current)
        nanosleep(&(struct timespec){.tv_nsec = (long)window}, NULL);
}

static bool flush_calls(struct capture *capture, struct sink *sink, bool to_now,
                        struct error *error)
{
    struct drain *drain = &calls_of(capture)->drain;
    size_t requests = drain->snapshot_requests.count;

    drain_name_threads(drain);
    if (drain_step(drain, sink, to_now ? DRAIN_TO_NOW : DRAIN_EVERYTHING, error) == STEP_FAILED)
        return false;

    /* A request that came in just now wants events that this look may have missed. */
    if (to_now && drain->snapshot_requests.count == requests)
        drain_acknowledge_snapshot(drain);
    return true;
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 || errno != ECHILD;
}

static void note_outcome(struct calls *calls)
{
    struct unpack_context *context = &calls->drain.context;
    struct catalog *catalog = context->processes.catalog;

    /* A 32-bit probe adds to the low half, which is all of any count that it can reach. */
    uint64_t unreported = region_load(&calls->region.header->unreported);
    if (!region_is_intact(&calls->region, calls->switches))
        unpack_note_damage(context);
    else if (unreported)
        unpack_note_loss(context, unreported);
    if (region_load(&calls->region.header->absentees))
        catalog_add_gaps(catalog, "a process had no address space for the probes' buffer",
                         "raise its ulimit -v, or make the buffer small with --shared and --size",
                         1, 0);
    if ((calls->switches & 1) && !catalog->threads.count)
        catalog_warn(catalog, "the recording was paused from start to end");
    ticker_account(&calls->ticker, catalog);

    if (context->waited)
        catalog_set_fact(catalog, "waited", "%s for the recorder, charged to no function",
                         units_time((double)context->waited).text);
}

static bool stop_calls(struct capture *capture, struct sink *sink, struct error *error)
{
    struct calls *calls = calls_of(capture);
    enum drain_depth depth = !calls->command || has_children() ? DRAIN_LAST : DRAIN_LAST_DEAD;

    pulse_beat();
    /* Probes see `closed` when the switch changes. It goes last, so that no wait ends in a drop. */
    drain_name_threads(&calls->drain);
    bool ok = !sink || drain_step(&calls->drain, sink, depth, error) != STEP_FAILED;
    if (calls->drain.context.processes.uses_counter)
        ticker_watch(&calls->ticker);
    ticker_run(&calls->ticker, false);
    if (sink)
        note_outcome(calls);
    region_store(&calls->region.header->closed, true);
    region_store(&calls->region.header->switches, calls->switches + 2);
    return ok;
}

static bool verify_calls(struct capture *capture, struct error *error)
{
    struct calls *calls = calls_of(capture);
    if (calls->drain.context.processes.ever_announced || capture->stream.catalog->gaps.count)
        return true;

    if (calls->settings->place.shared) {
        error_set(error, "nothing was recorded: no probe attached to %s",
                  calls->settings->place.shared);
        return error_advise(
            error, "a Linux program needs `sonde cc`, SONDE_REGION and the file; an enclave must "
                   "call sonde_enclave_attach() with the same place and size");
    }

    char *path = path_of_command(calls->command[0]);
    struct image *image = path ? image_open(path, &(struct symbol_search){0}, error) : NULL;
    uint64_t unused;
    bool has_probes = image && image_address_of(image, "sonde_module_span", &unused);
    image_close(image);
    free(path);

    if (has_probes) {
        error_set(error, "%s has probes, but they did not reach the recorder", calls->command[0]);
        return error_advise(error, "it must start up with SONDE_REGION set and /proc mounted, and "
                                   "not be set-id");
    }
    error_set(error, "nothing was recorded: %s is not instrumented, nor is anything that it ran",
              calls->command[0]);
    return error_advise(error, "build it with probes, as in: sonde cc gcc -O2 -g app.c -o app");
}

static void close_calls(struct stream *stream)
{
    struct calls *calls = CONTAINER_OF(stream, struct calls, capture.stream);

    if (calls->drain.region)
        drain_free(&calls->drain);
    ticker_free(&calls->ticker);
    namer_free(calls->namer);
    region_free(&calls->region);
    text_list_free(&calls->capture.environment);
    catalog_free(stream->catalog);
    free(calls);
}

static void extend_variable(text_list *environment, const char *name, const char *addition)
{
    const char *value = getenv(name);

    vector_push(environment, value && *value ? text_format("%s=%s:%s", name, value, addition)
                                             : text_format("%s=%s", name, addition));
}

static bool add_preload(text_list *environment, struct error *error)
{
    struct probe_files files;
    if (!probe_files_find(&files, error))
        return false;

    /* The loader splits LD_PRELOAD at blanks, and has no way to quote one. */
    if (strpbrk(files.preload, " :")) {
        char *directory = path_directory(files.preload);
        extend_variable(environment, "LD_LIBRARY_PATH", directory);
        extend_variable(environment, "LD_PRELOAD", path_base(files.preload));
        free(directory);
    } else {
        extend_variable(environment, "LD_PRELOAD", files.preload);
    }

    /* AddressSanitizer refuses to start unless it is the first library. */
    extend_variable(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    probe_files_free(&files);
    return true;
}

static void start_clock(struct calls *calls, enum clock_choice choice)
{
    struct catalog *catalog = calls->capture.stream.catalog;
    const char *fault = choice == CHOOSE_MONOTONIC ? NULL : cpu_clock_fault();
    bool uses_cpu =
        choice == CHOOSE_CPU ? cpu_clock_machine() : choice != CHOOSE_MONOTONIC && !fault;

    host_clock_start(&calls->clock, uses_cpu);
    if (uses_cpu)
        catalog_set_fact(catalog, "clock", "%s, at %.3f MHz", cpu_clock_name(),
                         timebase_hertz(&calls->clock.cpu) / 1e6);
    else
        catalog_set_fact(catalog, "clock", "CLOCK_MONOTONIC");

    if (fault && choice != CHOOSE_COUNTER)
        catalog_warn(catalog, "%s, so %s", fault,
                     uses_cpu ? "times may be wrong"
                              : "each probe made a system call for the time");
}

static bool check_calls(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct calls_settings *settings = untyped;
    const struct region_place *place = &settings->place;
    const struct symbol_search *search = &plan->library->search;

    if (!plan->command && !place->shared) {
        error_set(error, "there is no command to record");
        return error_advise(error, "name it after --, as in: sonde record calls -- ./app");
    }
    if (!plan->command && !search->elf_files.count && !search->symbol_lists.count) {
        error_set(error, "which program is it that will write to %s?", place->shared);
        return error_advise(error, "name its image with --elf, or its symbols with --symbols");
    }
    if (settings->with_syscalls && !plan->command)
        return error_set(error, "--syscalls needs a command to follow");
    if (settings->with_syscalls && settings->clock == CHOOSE_COUNTER)
        return error_set(error, "--clock counter is too coarse to place system calls");
    if ((place->offset || place->size) && !place->shared)
        return error_set(error, "--offset and --size go with --shared");
    if (place->offset % sizeof(uint64_t) || (place->size && place->size < SONDE_REGION_MIN_SIZE))
        return error_set(error, "--offset must be a multiple of 8, and --size at least 4K");
    if (settings->clock_period > LONGEST_COUNTER_PERIOD)
        return error_set(error, "--clock-period can be at most %s",
                         units_time(LONGEST_COUNTER_PERIOD).text);
    return true;
}

static bool open_region(struct calls *calls, const struct capture_plan *plan, struct error *error)
{
    const struct calls_settings *settings = calls->settings;
    uint64_t buffer_size = settings->buffer_size ? settings->buffer_size : CALLS_BUFFER_SIZE;
    struct region_plan region = {
        .place = settings->place,
        .buffer_size = MAX(buffer_size, settings->place.size),
        .clock = settings->clock == CHOOSE_COUNTER ? SONDE_CLOCK_COUNTER
                 : calls->clock.uses_cpu           ? SONDE_CLOCK_CPU
                                                   : SONDE_CLOCK_MONOTONIC,
        .when_full = (enum sonde_when_full)settings->when_full,
        .is_paused = plan->starts_paused,
    };

    /* As much again, to grow into when there are many threads. */
    region.place.usual_size = 2 * MAX(buffer_size, SONDE_REGION_MIN_SIZE);
    region.place.may_create = plan->command;
    region.place.account = plan->account;
    if (!region.place.directory)
        region.place.directory = CALLS_BUFFER_DIRECTORY;
    if (!region_create(&calls->region, &region, error))
        return false;

    /* A launcher has a loader of its own, or runs another machine's code. */
    text_list *environment = &calls->capture.environment;
    vector_push(environment, text_format("SONDE_REGION=%s", calls->region.file.name));
    return settings->no_preload || settings->place.shared || add_preload(environment, error);
}

static void start_draining(struct calls *calls, const struct capture_plan *plan)
{
    const struct calls_settings *settings = calls->settings;
    struct processes_setting setting = {
        .catalog = calls->capture.stream.catalog,
        .library = plan->library,
        .namer = calls->namer,
        .exclusions = &settings->exclusions,
        .clock = &calls->clock,
    };
    size_t packers = settings->packers ? settings->packers : workers_processor_count() / 2;

    processes_start(&calls->drain.context.processes, &setting);
    drain_start(&calls->drain, &calls->region, (enum sonde_when_full)settings->when_full,
                MIN(MAX(packers, 1), MOST_PACKERS));

    /* Several packers wait for each other, so none of them can be relied on to tick. */
    ticker_prepare(&calls->ticker, &calls->clock, &calls->region.header->counter,
                   settings->clock_period ? settings->clock_period : COUNTER_PERIOD, packers > 1);
    calls->drain.context.ticker = &calls->ticker;
    steer_ticker(calls);
}

static struct capture *open_calls(const void *untyped, const struct capture_plan *plan,
                                  struct error *error)
{
    const struct calls_settings *settings = untyped;
    struct catalog *catalog = catalog_create("calls", UNIT_NANOSECONDS,
                                             OFFERS_CALL_COUNTS | OFFERS_STACKS | OFFERS_TIMELINE);
    struct calls *calls = memory_new(struct calls);
    calls->settings = settings;
    calls->command = plan->command;
    calls->switches = plan->starts_paused;
    calls->namer = namer_create(catalog, plan->library);
    calls->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_calls, .close = close_calls},
        .idle_time = IDLE_TIME,
        .follows_descendants = true,
        .now = now_of_calls,
        .pause = pause_calls,
        .flush = flush_calls,
        .stop = stop_calls,
        .verify = verify_calls,
    };

    start_clock(calls, (enum clock_choice)settings->clock);
    if (!open_region(calls, plan, error)) {
        close_calls(&calls->capture.stream);
        return NULL;
    }
    start_draining(calls, plan);
    return settings->with_syscalls ? syscalls_join(&calls->capture, plan, error) : &calls->capture;
}

const struct source calls_source = {
    .name = "calls",
    .summary = "every function entry and return, from probes compiled in by `sonde cc`",
    .examples = "sonde record calls -- ./app\n"
                "sonde record calls --ring 64M -o crash.sonde -- ./server\n"
                "sonde record calls --summary -- make check\n"
                "sonde record calls --clock counter --shared /dev/shm/sonde -- gramine-sgx app\n",
    .options = calls_options,
    .settings_size = sizeof(struct calls_settings),
    .check = check_calls,
    .open = open_calls,
    .diagnose = calls_diagnose,
};
