/* The `syscalls` source: how long each system call takes, timed in the kernel by BPF. */
#include "capture/syscalls/names.h"
#include "capture/syscalls/requirements.h"
#include "capture/syscalls/syscall_events.h"
#include "capture/syscalls/totals.h"
#include "capture/table.h"
#include "os/time.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread that does nothing but call fills the default ring in about a tenth of a second. */
#define EVENTS_IDLE_TIME (2 * MILLISECOND)
#define TOTALS_IDLE_TIME (20 * MILLISECOND)
#define EVENTS_RING_SIZE (16 * MEBIBYTE)
#define TOTALS_RING_SIZE MEBIBYTE /* for the tasks' names and ends */
#define SMALLEST_RING (64 * KIBIBYTE)
#define LARGEST_RING GIBIBYTE
#define SEARCH_INTERVAL (200 * MILLISECOND)

/* The largest ring is empty after this many. */
#define MOST_STEPS 4096

struct syscalls_settings {
    text_list calls;
    bool keeps_events;
    bool is_per_thread;
    uint64_t buffer_size;
};

#define SETTING(member) offsetof(struct syscalls_settings, member)

static const struct option_spec syscalls_options[] = {
    {"calls", 'e', OPTION_LIST, SETTING(calls), "LIST",
     "only these names, numbers, globs, or classes such as %file"},
    {"events", 0, OPTION_FLAG, SETTING(keeps_events), NULL,
     "keep each call, for `sonde replay` and timelines"},
    {"buffer", 0, OPTION_SIZE, SETTING(buffer_size), "SIZE",
     "the kernel's buffer for --events (default: 16M)"},
    {"per-thread", 0, OPTION_FLAG, SETTING(is_per_thread), NULL,
     "keep totals for each thread (default: for each process)"},
    {0},
};

struct syscalls {
    struct capture capture;
    struct syscall_catalog names;
    struct totals totals;
    struct syscall_events events;
    struct syscall_arguments arguments;

    struct capture_target target; /* the plan's, which owns it */
    VECTOR(int) processes;        /* a pidfd for each of -p */
    uint64_t next_search;
};

static struct syscalls *syscalls_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct syscalls, capture);
}

/* Of the target. The recorder watches over a command itself. */
static bool everyone_has_ended(struct syscalls *syscalls)
{
    if (time_now() < syscalls->next_search)
        return false;
    vector_each(process, &syscalls->processes) {
        if (poll(&(struct pollfd){*process, POLLIN, 0}, 1, 0) <= 0)
            return false;
    }

    syscalls->next_search = time_now() + SEARCH_INTERVAL;
    if (!syscalls->processes.count)
        return capture_target_is_removed(&syscalls->target);
    return !bpf_tracer_follows_anyone(syscalls->names.tracer);
}

static enum step step_syscalls(struct stream *stream, struct sink *sink, struct error *error)
{
    struct syscalls *syscalls = CONTAINER_OF(stream, struct syscalls, capture.stream);
    enum step step;

    if (syscalls->names.keeps_events) {
        step = syscall_events_step(&syscalls->events, sink, error);
    } else {
        step = totals_listen(&syscalls->totals) ? STEP_BUSY : STEP_IDLE;
        if (bpf_tracer_is_filling(syscalls->names.tracer) &&
            !totals_deliver(&syscalls->totals, false, sink, error))
            step = STEP_FAILED;
    }
    return step == STEP_IDLE && everyone_has_ended(syscalls) ? STEP_END : step;
}

static uint64_t now_of_syscalls(struct capture *capture)
{
    return bpf_tracer_now(syscalls_of(capture)->names.tracer) - syscalls_of(capture)->events.origin;
}

static bool attach_syscalls(struct capture *capture, pid_t pid, struct error *error)
{
    return bpf_tracer_follow_child(syscalls_of(capture)->names.tracer, pid, TASK_BEFORE_EXEC,
                                   error);
}

static void pause_syscalls(struct capture *capture, bool paused)
{
    bpf_tracer_pause(syscalls_of(capture)->names.tracer, paused);
}

static bool deliver(struct syscalls *syscalls, bool is_last, struct sink *sink, struct error *error)
{
    syscall_catalog_note_losses(&syscalls->names);
    if (!syscalls->names.keeps_events)
        return totals_deliver(&syscalls->totals, is_last, sink, error);

    enum step step = STEP_BUSY;
    for (int i = 0; i < MOST_STEPS && step == STEP_BUSY; i++)
        step = syscall_events_step(&syscalls->events, sink, error);
    return step != STEP_FAILED;
}

/* Totals take in a call only when it ends. */
static bool flush_syscalls(struct capture *capture, struct sink *sink, bool to_now,
                           struct error *error)
{
    struct syscalls *syscalls = syscalls_of(capture);

    if (to_now && syscalls->names.keeps_events)
        bpf_tracer_peek(syscalls->names.tracer);
    return deliver(syscalls, false, sink, error);
}

static bool stop_syscalls(struct capture *capture, struct sink *sink, struct error *error)
{
    bpf_tracer_finish(syscalls_of(capture)->names.tracer);
    if (syscalls_of(capture)->events.stacks)
        syscalls_of(capture)->events.stacks->known_until = UINT64_MAX;
    if (sink && !deliver(syscalls_of(capture), true, sink, error))
        return false;

    /* Beside calls, its tracks may have become tracks of calls. */
    const struct syscall_catalog *names = &syscalls_of(capture)->names;
    if (catalog_find_track(names->catalog, names->type) == NO_TRACK && !names->by_call.count)
        diagnostics_warn(diagnostics_of(capture->stream.catalog), "no-syscalls",
                         "none of the chosen calls began during the recording");
    return true;
}

static void close_syscalls(struct stream *stream)
{
    struct syscalls *syscalls = CONTAINER_OF(stream, struct syscalls, capture.stream);

    vector_each(process, &syscalls->processes)
        close(*process);
    vector_free(&syscalls->processes);
    totals_free(&syscalls->totals);
    syscall_events_free(&syscalls->events);
    syscall_arguments_free(&syscalls->arguments);
    syscall_catalog_free(&syscalls->names);
    free(syscalls);
}

static bool keeps_events(const struct syscalls_settings *settings, const struct capture_plan *plan)
{
    return settings->keeps_events || plan->arguments.count || plan->needs_each_call;
}

/* Beside calls, the globs are of functions, and any asks for those of all system calls too. */
static bool choose_arguments(struct syscall_arguments *arguments, const struct capture_plan *plan,
                             struct tracer_settings *tracing, struct error *error)
{
    bool takes_all =
        plan->arguments.count && plan->catalog && catalog_find_type(plan->catalog, TRACK_CALLS);
    char empty[] = "";
    text_list all = {(char *[]){empty}, 1};

    return syscall_arguments_choose(arguments, takes_all ? &all : &plan->arguments, tracing, error);
}

static bool check_arguments(const struct capture_plan *plan, struct error *error)
{
    struct syscall_arguments arguments = {0};
    bool ok = choose_arguments(&arguments, plan, &(struct tracer_settings){0}, error);

    syscall_arguments_free(&arguments);
    return ok;
}

static bool check_syscalls(const void *untyped, const struct capture_plan *plan,
                           struct error *error)
{
    const struct syscalls_settings *settings = untyped;
    uint64_t size = settings->buffer_size;

    if (!check_arguments(plan, error))
        return false;
    if (!plan->command && !capture_target_is_set(&plan->target)) {
        error_set(error, ERROR_USAGE, "there is nothing to record");
        return error_advise(error, "give either -p PID or a command, as in: "
                                   "sonde record syscalls -- ls");
    }
    if (size && !keeps_events(settings, plan))
        return error_set(error, ERROR_USAGE, "--buffer is for --events; totals need none");
    if (size && (size < SMALLEST_RING || size > LARGEST_RING))
        return error_set(error, ERROR_USAGE, "--buffer must be from 64K to 1G");
    return syscalls_choose(&settings->calls, &(struct tracer_settings){0}, error);
}

static bool find_process(struct syscalls *syscalls, pid_t pid, struct error *error)
{
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process >= 0)
        vector_push(&syscalls->processes, process);
    if (process >= 0 || errno == ENOSYS) /* the tracer will explain an old kernel */
        return true;

    if (errno == ESRCH)
        return error_set(error, ERROR_NOT_FOUND, "there is no process %d", pid);
    error_set_system(error, "cannot follow %d", pid);
    return error_advise(error, "give the id of a process, not of one of its threads");
}

static uint64_t choose_ring_size(const struct syscalls_settings *settings)
{
    uint64_t size = SMALLEST_RING;

    if (!settings->buffer_size)
        return settings->keeps_events ? EVENTS_RING_SIZE : TOTALS_RING_SIZE;
    while (size < settings->buffer_size)
        size *= 2;
    return size;
}

static bool follow_target(struct bpf_tracer *tracer, const struct capture_target *target,
                          struct error *error)
{
    if (capture_target_is_wide(target))
        return bpf_tracer_follow_scope(tracer, target->cgroup ? target->cgroup_descriptor : -1,
                                       error);

    vector_each(pid, &target->pids) {
        if (!bpf_tracer_follow_process(tracer, (pid_t)*pid, error))
            return false;
    }
    return true;
}

static bool start(struct syscalls *syscalls, const struct syscalls_settings *settings,
                  const struct capture_plan *plan, struct error *error)
{
    struct catalog *catalog = syscalls->capture.stream.catalog;
    struct syscall_catalog *names = &syscalls->names;
    struct tracer_settings tracing = {
        .keeps_events = settings->keeps_events,
        .tells_of_tasks = true,
        .is_per_thread = settings->is_per_thread,
        .scope = plan->target.is_machine ? SCOPE_MACHINE
                 : plan->target.cgroup   ? SCOPE_CGROUP
                                         : SCOPE_MARKED,
    };

    vector_each(pid, &plan->target.pids) {
        if (!find_process(syscalls, (pid_t)*pid, error))
            return false;
    }
    if (!syscalls_choose(&settings->calls, &tracing, error) ||
        !choose_arguments(&syscalls->arguments, plan, &tracing, error) ||
        !syscall_catalog_start(names, catalog, &tracing, choose_ring_size(settings), error))
        return false;

    AUTO_FREE char *chosen = NULL;
    vector_each(list, &settings->calls)
        text_append(&chosen, ",", *list);
    if (chosen)
        metadata_set(metadata_of(catalog), METADATA_CHOSEN, "{calls}", chosen);
    capture_target_describe(&plan->target, catalog);

    uint64_t origin = bpf_tracer_now(names->tracer);
    syscalls->totals = (struct totals){names, settings->is_per_thread, origin};
    syscalls->events = (struct syscall_events){names, origin, &syscalls->arguments};
    if (plan->syscall_stacks && plan->syscall_stacks->is_filled) {
        syscalls->events.stacks = plan->syscall_stacks;
        syscalls->capture.lags_leader = true;
        names->type->capabilities |= HAS_STACKS;
    }
    bpf_tracer_pause(names->tracer, plan->starts_paused);
    return follow_target(names->tracer, &plan->target, error);
}

static struct capture *open_syscalls(const void *untyped, const struct capture_plan *plan,
                                     struct error *error)
{
    struct syscalls_settings settings = *(const struct syscalls_settings *)untyped;
    struct syscalls *syscalls = memory_new(struct syscalls);

    settings.keeps_events = keeps_events(&settings, plan);
    syscalls->target = plan->target;
    syscalls->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_syscalls, .close = close_syscalls},
        .idle_time = settings.keeps_events ? EVENTS_IDLE_TIME : TOTALS_IDLE_TIME,
        .follows_descendants = true,
        .attach = capture_target_is_set(&plan->target) ? NULL : attach_syscalls,
        .now = now_of_syscalls,
        .pause = pause_syscalls,
        .flush = flush_syscalls,
        .stop = stop_syscalls,
    };
    if (start(syscalls, &settings, plan, error))
        return &syscalls->capture;

    close_syscalls(&syscalls->capture.stream);
    return NULL;
}

const struct source syscalls_source = {
    .name = "syscalls",
    .summary = "how long each system call takes, timed in the kernel by BPF",
    .examples = "sonde record syscalls -- tar cf /tmp/include.tar /usr/include\n"
                "sonde record syscalls -e openat,%network -p 1234 --duration 10s\n"
                "sonde record syscalls --events -- ls\n"
                "sonde record syscalls --args -e %file -- ls\n",
    .top_example = "sonde top syscalls -p 1234\n",
    .options = syscalls_options,
    .settings_size = sizeof(struct syscalls_settings),
    .targets = TARGETS_ANY,
    .takes_arguments = true,
    .follower_settings = &(const struct syscalls_settings){.keeps_events = true},
    .check = check_syscalls,
    .open = open_syscalls,
    .diagnose = requirements_diagnose,
};
