#include "capture/perf_event/events.h"

#include "capture/procfs.h"
#include "decode/perf/record.h"
#include "model/recording.h"
#include "os/files.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_CPUS 65536

static int open_instance(const struct perf_event_attr *attributes, pid_t thread, int cpu,
                         unsigned long flags)
{
    /* The kernel may write to it. */
    struct perf_event_attr copy = *attributes;
    return (int)syscall(SYS_perf_event_open, &copy, thread, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr perf_event_describe(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = 1,
        .inherit = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
    };
}

struct perf_event_attr perf_event_describe_sideband(const struct perf_event_attr *like)
{
    struct perf_event_attr sideband = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    sideband.sample_type = like->sample_type & PERF_TRAILER_FIELDS;
    sideband.inherit = like->inherit;
    sideband.use_clockid = like->use_clockid;
    sideband.clockid = like->clockid;
    sideband.exclude_kernel = 1;
    sideband.mmap = 1;
    sideband.mmap2 = 1;
    sideband.comm = 1;
    sideband.comm_exec = 1;
    sideband.task = 1;

    /* Since Linux 5.12. */
    sideband.build_id = 1;
    sideband.build_id = perf_event_try(&sideband) != EINVAL;
    return sideband;
}

int perf_event_try(const struct perf_event_attr *attributes)
{
    AUTO_CLOSE int descriptor = open_instance(attributes, 0, -1, 0);
    return descriptor < 0 ? errno : 0;
}

bool perf_event_explain(int number, struct error *error)
{
    long paranoia = procfs_kernel_setting("perf_event_paranoid", 2);

    errno = number;
    error_set_system(error, "the kernel refused a perf event");
    switch (number) {
    case EACCES:
    case EPERM:
        if (geteuid() == 0)
            return error_advise(error, "in a container, add CAP_PERFMON and let seccomp allow "
                                       "perf_event_open");
        return error_advise(error,
                            "run as root, or lower kernel.perf_event_paranoid from %ld: 2 allows "
                            "your own processes, 1 the kernel's work for them, 0 whole processors",
                            paranoia);
    case ENOSYS:
        return error_advise(error, "this kernel was built without CONFIG_PERF_EVENTS");
    case EMFILE:
        return error_advise(error,
                            "each thread needs file descriptors for each processor: raise the "
                            "hard limit of `ulimit -n`");
    default:
        return false;
    }
}

static bool open_for_thread(perf_event *event, const struct perf_event_attr *attributes,
                            pid_t thread, const id_list *cpus, struct error *error)
{
    vector_each(cpu, cpus) {
        int descriptor = open_instance(attributes, thread, (int)*cpu, 0);
        if (descriptor < 0)
            return errno == ESRCH || perf_event_explain(errno, error);
        vector_push(event, (struct perf_instance){descriptor, *cpu});
    }
    return true;
}

static void warn_of_refusal(struct diagnostics *diagnostics, uint32_t pid)
{
    AUTO_FREE char *name = file_first_line("/proc/%u/comm", pid);

    diagnostics_warn(
        diagnostics, "process-refused",
        "process {pid:plain} ({name}) is left out: only its owner or root may record it", pid,
        name ? name : "ended");
}

/* Appends the threads of the descendants that this user may follow. */
static void add_descendants(id_list *threads, pid_t pid, struct catalog *catalog)
{
    struct perf_event_attr trial = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    AUTO_FREE id_list descendants = procfs_descendants_of(pid);

    trial.exclude_kernel = 1;
    vector_each(descendant, &descendants) {
        AUTO_FREE id_list own = procfs_threads_of((pid_t)*descendant);
        AUTO_CLOSE int descriptor =
            own.count ? open_instance(&trial, (pid_t)*vector_last(&own), -1, 0) : -1;

        if (descriptor < 0 && own.count && (errno == EACCES || errno == EPERM)) {
            warn_of_refusal(diagnostics_of(catalog), *descendant);
            own.count = 0;
        }
        vector_each(thread, &own)
            vector_push(threads, *thread);
    }
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static id_list online_cpus(void)
{
    id_list cpus = {0};
    AUTO_FREE char *text = file_first_line("/sys/devices/system/cpu/online");

    if (!text || !perf_parse_cpus(text, &cpus)) {
        for (cpus.count = 0; (long)cpus.count < sysconf(_SC_NPROCESSORS_ONLN);)
            vector_push(&cpus, (uint32_t)cpus.count);
    }
    return cpus;
}

static bool open_for_process(perf_event *event, const struct perf_event_attr *attributes, pid_t pid,
                             const struct perf_target *target, const id_list *cpus,
                             struct error *error)
{
    AUTO_FREE id_list threads = pid == PERF_EVERY_PROCESS ? (id_list){0} : procfs_threads_of(pid);
    size_t before = event->count;

    if (!threads.count)
        vector_push(&threads, (uint32_t)pid);

    /* All are listed before any is opened: one that inherited the event must not get it twice. */
    if (target->is_running && pid != PERF_EVERY_PROCESS)
        add_descendants(&threads, pid, target->catalog);
    vector_each(thread, &threads) {
        if (!open_for_thread(event, attributes, (pid_t)*thread, cpus, error))
            return false;
    }
    if (event->count > before)
        return true;
    error_set(error, ERROR_NOT_FOUND, "there is no process %d", pid);
    return error_advise(error, "it may have ended; `ps` lists the running processes");
}

static bool explain_wide(const struct capture_target *chosen, int number, struct error *error)
{
    if (number == EACCES || number == EPERM) {
        error_set(error, ERROR_PERMISSION, "this user may not record %s",
                  chosen->cgroup ? "a cgroup" : "the whole machine");
        return error_advise(error, "that needs root, CAP_PERFMON or kernel.perf_event_paranoid=0; "
                                   "-p PID,... records processes of your own");
    }

    perf_event_explain(number, error);
    if (chosen->cgroup && (number == ENOENT || number == EBADF || number == EINVAL))
        error_advise(error, "--cgroup needs CONFIG_CGROUP_PERF, and the perf_event controller must "
                            "not be mounted as version 1; if the root's cgroup.subtree_control "
                            "is empty, write +pids to it");
    return false;
}

static bool open_wide(perf_event *event, const struct perf_event_attr *attributes,
                      const struct capture_target *chosen, const id_list *cpus, struct error *error)
{
    struct perf_event_attr wide = *attributes;

    wide.inherit = 0;
    vector_each(cpu, cpus) {
        int descriptor = chosen->cgroup ? open_instance(&wide, chosen->cgroup_descriptor, (int)*cpu,
                                                        PERF_FLAG_PID_CGROUP)
                                        : open_instance(&wide, PERF_EVERY_PROCESS, (int)*cpu, 0);
        if (descriptor < 0)
            return explain_wide(chosen, errno, error);
        vector_push(event, (struct perf_instance){descriptor, *cpu});
    }
    return true;
}

/* The kernel lets an inherited event have a ring only if it keeps to one processor. */
bool perf_event_open(perf_event *event, const struct perf_event_attr *attributes,
                     const struct perf_target *target, struct error *error)
{
    AUTO_FREE id_list online = online_cpus();
    const id_list *cpus = target->cpus.count ? &target->cpus : &online;
    const struct capture_target *chosen = target->chosen;

    allow_many_descriptors();
    if (!chosen || !capture_target_is_set(chosen))
        return open_for_process(event, attributes, target->pid, target, cpus, error);
    if (capture_target_is_wide(chosen))
        return open_wide(event, attributes, chosen, cpus, error);

    struct perf_target running = {.is_running = true, .catalog = target->catalog};
    vector_each(pid, &chosen->pids) {
        pid_t process = procfs_process_of((pid_t)*pid);
        if (open_for_process(event, attributes, process, &running, cpus, error))
            continue;

        if (error->code == ERROR_PERMISSION)
            error_advise(error, "only its owner or root may sample process %d", process);
        return false;
    }
    return true;
}

void perf_event_enable(const perf_event *event, bool enabled)
{
    vector_each(instance, event)
        ioctl(instance->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool perf_event_has_ended(const perf_event *event)
{
    vector_each(instance, event) {
        struct pollfd wait = {.fd = instance->descriptor};
        if (poll(&wait, 1, 0) <= 0 || !(wait.revents & POLLHUP))
            return false;
    }
    return true;
}

void perf_event_close(perf_event *event)
{
    vector_each(instance, event)
        close(instance->descriptor);
    vector_free(event);
}

bool perf_parse_cpus(const char *text, id_list *cpus)
{
    for (char *end;; text = end + 1) {
        unsigned long first = strtoul(text, &end, 10);
        if (end == text)
            return false;

        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last < first || last >= MOST_CPUS || end[-1] == '-')
            return false;
        while (first <= last)
            vector_push(cpus, (uint32_t)first++);
        if (*end != ',')
            return !*end;
    }
}
