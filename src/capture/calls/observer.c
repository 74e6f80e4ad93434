#include "capture/calls/observer.h"

#include "capture/calls/patching/patcher.h"
#include "capture/calls/remote_sleds.h"
#include "capture/coverage.h"
#include "capture/procfs.h"
#include "os/time.h"

#include <elf.h>
#include <sys/stat.h>

static struct observer *observer_of(struct process_observer *interface)
{
    return CONTAINER_OF(interface, struct observer, interface);
}

static uint64_t now(struct process_observer *interface)
{
    return host_clock_now(observer_of(interface)->clock);
}

static const struct timebase *find_timebase(struct process_observer *interface,
                                            const struct sonde_process_notice *notice)
{
    static const struct timebase nanoseconds = {.scale = UINT64_C(1) << TIMEBASE_FRACTION_BITS};
    const struct host_clock *clock = observer_of(interface)->clock;
    unsigned machine = notice->machine == EM_386 ? EM_X86_64 : (unsigned)notice->machine;

    if (notice->clock == SONDE_CLOCK_COUNTER)
        return &nanoseconds;
    if (notice->clock == SONDE_CLOCK_MONOTONIC)
        return &clock->monotonic;
    if (notice->clock == SONDE_CLOCK_CPU && clock->uses_cpu && machine == cpu_clock_machine())
        return &clock->cpu;
    return NULL;
}

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* A probe names a file as its own process sees it: from another folder, or under another root. */
static void resolve_path(struct process_observer *interface, const struct process *process,
                         char **path)
{
    if (!observer_of(interface)->descendants || process->pid > INT32_MAX)
        return;

    pid_t pid = (pid_t)process->pid;
    AUTO_FREE char *view = !**path         ? text_format("/proc/%d/exe", pid)
                           : **path == '/' ? text_format("/proc/%d/root%s", pid, *path)
                                           : text_format("/proc/%d/cwd/%s", pid, *path);
    struct stat file;

    if (stat(view, &file) == 0 && !(**path == '/' && is_same_file(*path, &file)) &&
        procfs_is_descendant(pid)) {
        /* A file in another mount namespace has no other path here. */
        AUTO_FREE char *lasting = realpath(view, NULL);
        text_replace(path, text_copy(is_same_file(lasting, &file) ? lasting : view));
    }
}

static void note_module(struct process_observer *interface, const struct process *process,
                        const struct module *module)
{
    struct descendants *descendants = observer_of(interface)->descendants;

    if (descendants)
        unrecorded_modules_note_announced(&descendants->unrecorded,
                                          process->is_ours ? (uint32_t)process->pid : 0, module,
                                          process->is_forked);
}

static void switch_on_sleds(struct process_observer *interface, const struct process *process,
                            uint64_t note_address)
{
    remote_sleds_switch_on((pid_t)process->pid, observer_of(interface)->user, note_address);
}

static int find_process(struct process_observer *interface, const struct process *process)
{
    const struct patcher *patcher = observer_of(interface)->patcher;

    return patcher ? patcher_find_process(patcher, process->pid_namespace, process->pid) : 0;
}

static void note_loading(struct process_observer *interface, const struct process *process,
                         uint64_t thread)
{
    if (observer_of(interface)->patcher)
        patcher_note_loading(observer_of(interface)->patcher, process, thread);
}

static uint64_t note_calls_at(struct process_observer *interface, uint64_t time)
{
    return soft_clock_note_calls_at(observer_of(interface)->soft_clock, time);
}

static uint64_t on_system_clock(struct process_observer *interface, uint64_t time)
{
    uint64_t present = now(interface);

    return time_now() - (present - MIN(time, present));
}

/* A counter that has stalled could date the probes before the fork or exec that led to them. */
static void note_start(struct process_observer *interface, const struct process *process,
                       bool is_paused)
{
    struct coverage *coverage = observer_of(interface)->coverage;
    uint64_t time = process->uses_counter ? now(interface) : process->last_seen;

    /* An enclave with no clock goes on as soon as its notices are read, and must find it ticking.
     */
    if (process->uses_counter)
        soft_clock_run(observer_of(interface)->soft_clock, true);
    if (coverage)
        coverage_begin(coverage, process->pid, on_system_clock(interface, time), is_paused);
}

static void note_switch(struct process_observer *interface, const struct process *process,
                        bool pauses, uint64_t time)
{
    struct coverage *coverage = observer_of(interface)->coverage;

    if (coverage && !process->is_dead)
        coverage_switch(coverage, process->pid, on_system_clock(interface, time), pauses);
}

void observer_start(struct observer *observer, const struct host_clock *clock,
                    struct soft_clock *soft_clock, struct descendants *descendants,
                    struct coverage *coverage)
{
    *observer = (struct observer){
        .interface = {procfs_pid_namespace(), now, find_timebase, resolve_path, note_module,
                      switch_on_sleds, find_process, note_loading, note_calls_at, note_start,
                      note_switch},
        .clock = clock,
        .soft_clock = soft_clock,
        .descendants = descendants,
        .coverage = coverage,
    };
}
