#include "capture/calls/descendants.h"

#include "capture/procfs.h"
#include "model/preemption.h"
#include "model/recording.h"
#include "os/files.h"
#include "os/time.h"

#include <time.h>
#include <unistd.h>

#define RING_SIZE (256 * KIBIBYTE)
#define RING_INTERVAL (2 * MILLISECOND)

/* Each new thread gets a copy of the event for each processor, and that takes it time. */
#define MOST_PROCESSORS 64

/* Polling takes this share of a processor, as far as the two bounds on its interval allow. */
#define POLLING_SHARE 50
#define SHORTEST_POLL_INTERVAL (50 * MILLISECOND)
#define LONGEST_POLL_INTERVAL (500 * MILLISECOND)

/* Two readings of clocks that are further apart than this were interrupted. */
#define WIDEST_PAIRING MICROSECOND
#define PAIRING_TRIES 8

/* Preemption that is left in the calls' times earns a warning from both of these on. */
#define NOTABLE_PERCENT 10
#define NOTABLE_TIME (100 * MILLISECOND)

/* One moment, on the records' clock and on the recorder's. */
struct moment {
    uint64_t monotonic;
    uint64_t host;
};

static bool open_event(struct descendants *descendants, const struct perf_target *target)
{
    struct perf_event_attr like = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    like.use_clockid = 1;
    like.clockid = CLOCK_MONOTONIC;
    descendants->attributes = perf_event_describe_sideband(&like);
    descendants->attributes.enable_on_exec = !target->chosen;
    descendants->attributes.context_switch = 1;
    return sysconf(_SC_NPROCESSORS_ONLN) <= MOST_PROCESSORS &&
           perf_event_open(&descendants->event, &descendants->attributes, target, IGNORED_ERROR) &&
           perf_rings_attach(&descendants->rings, &descendants->event, RING_SIZE, IGNORED_ERROR);
}

static void note_blind_spot(const struct descendants *descendants, const char *reason)
{
    metadata_set(metadata_of(descendants->catalog), METADATA_DESCENDANTS,
                 "{reason}, so a short-lived one whose probes did not connect may have been missed",
                 reason);
}

static bool follow(struct descendants *descendants, const struct perf_target *target,
                   const struct host_clock *clock)
{
    descendants->clock = clock;
    descendants->catalog = target->catalog;
    if (open_event(descendants, target))
        return true;

    perf_event_close(&descendants->event);
    if (!descendants->is_patched)
        note_blind_spot(descendants, "watched by polling, with no perf event");
    return false;
}

bool descendants_follow(struct descendants *descendants, struct catalog *catalog,
                        const struct host_clock *clock, pid_t command)
{
    return follow(descendants, &(struct perf_target){.pid = command, .catalog = catalog}, clock);
}

/* The kernel tells an ordinary user nothing more of a process that has become someone else's. */
static void check_owner(const struct descendants *descendants, pid_t pid)
{
    struct task_status status;

    if (geteuid() != 0 && procfs_read_status(pid, &status) && status.user != geteuid())
        diagnostics_warn(diagnostics_of(descendants->catalog), "process-hidden",
                         "{name} ran as another user, so neither it nor anything that it ran is "
                         "recorded; record as root, with --run-as or --inherit",
                         status.name);
}

/* The name may be null, or the thread's own. */
static void name_thread(struct descendants *descendants, uint32_t tid, const char *name)
{
    char *earlier = map_get_pointer(&descendants->names, tid);

    if (name)
        map_put(&descendants->names, tid, (uintptr_t)text_copy(name));
    else
        map_remove(&descendants->names, tid);
    free(earlier);
}

void descendants_follow_target(struct descendants *descendants, struct catalog *catalog,
                               const struct host_clock *clock, const struct capture_target *target)
{
    descendants->target = target;
    follow(descendants, &(struct perf_target){.catalog = catalog, .chosen = target}, clock);
    perf_event_enable(&descendants->event, true);

    AUTO_FREE id_list processes = capture_target_processes(target);
    vector_each(pid, &processes) {
        AUTO_FREE id_list threads = procfs_threads_of((pid_t)*pid);
        vector_each(tid, &threads) {
            AUTO_FREE char *name = file_first_line("/proc/%u/task/%u/comm", *pid, *tid);
            name_thread(descendants, *tid, name);
        }
    }
}

/* The clocks drift apart, so records are dated back from a moment just after them. */
static struct moment read_moment(const struct host_clock *clock)
{
    for (int try = 1;; try++) {
        uint64_t before = host_clock_now(clock);
        uint64_t monotonic = time_now();
        uint64_t width = host_clock_now(clock) - before;
        if (width <= WIDEST_PAIRING || try == PAIRING_TRIES)
            return (struct moment){monotonic, before + width / 2};
    }
}

static void take_switch(struct preemptions *preemptions, const struct perf_record *record,
                        struct moment now)
{
    struct perf_origin origin = perf_record_origin(record);
    uint64_t time = now.host - MIN(now.monotonic - origin.time, now.host);

    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        preemptions_end(preemptions, origin.tid, time);
    else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
        preemptions_begin(preemptions, origin.tid, time);
    else
        preemptions_note_sleep(preemptions, origin.tid);
}

static void warn_of_unpatched(const struct descendants *descendants, const char *name)
{
    diagnostics_add_gaps(
        diagnostics_of(descendants->catalog),
        MESSAGE("program-unpatched", "{name} started unseen, and was not patched", name),
        descendants->target ? "to follow the programs that it runs, let sonde start the process"
                            : "that happens to a static or set-id descendant, and to one with a "
                              "seccomp filter, another network namespace or no LD_PRELOAD; "
                              "record it by itself, or with -p",
        1, 0);
}

static void note_exec(struct descendants *descendants, uint32_t pid, const char *name)
{
    char *earlier = map_get_pointer(&descendants->unpatched, pid);

    if (earlier)
        warn_of_unpatched(descendants, earlier);
    free(earlier);
    map_put(&descendants->unpatched, pid, (uintptr_t)text_copy(name ? name : "a program"));
}

static void take_record(struct descendants *descendants, const struct perf_record *record,
                        struct moment now)
{
    struct bytes body = record->body;
    uint64_t first = perf_word(&body);
    uint32_t pid = (uint32_t)first;
    struct perf_mapping mapping;

    if (record->type == PERF_RECORD_SWITCH) {
        take_switch(&descendants->preemptions, record, now);
    } else if (record->type == PERF_RECORD_COMM) {
        bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        name_thread(descendants, (uint32_t)(first >> 32), is_exec ? NULL : perf_text(body));
        if (is_exec && descendants->is_patched)
            note_exec(descendants, pid, perf_text(body));
        if (is_exec)
            unrecorded_modules_note_start(&descendants->unrecorded, pid, true);
    } else if (record->type == PERF_RECORD_FORK) {
        uint64_t threads = perf_word(&body);
        name_thread(descendants, (uint32_t)threads,
                    descendants_thread_name(descendants, threads >> 32));
        if ((uint32_t)threads == pid)
            unrecorded_modules_note_start(&descendants->unrecorded, pid, false);
    } else if (record->type == PERF_RECORD_EXIT) {
        uint32_t tid = (uint32_t)perf_word(&body);
        preemptions_note_exit(&descendants->preemptions, tid, now.host);
        if (tid == pid)
            check_owner(descendants, (pid_t)pid);
    } else if (record->type == PERF_RECORD_MMAP2 && perf_record_mapping(record, &mapping)) {
        unrecorded_modules_note_loaded(&descendants->unrecorded, pid, &mapping.module);
    } else if (record->type == PERF_RECORD_LOST) {
        note_blind_spot(descendants, "they came faster than they were read");
        preemptions_note_loss(&descendants->preemptions);
    }
}

/* The second number in schedstat is the time spent ready to run, in nanoseconds. */
static void poll_delays(struct descendants *descendants, uint32_t pid)
{
    AUTO_FREE id_list threads = procfs_threads_of((pid_t)pid);

    vector_each(tid, &threads) {
        AUTO_FREE char *line = procfs_read(IGNORED_ERROR, "/proc/%u/task/%u/schedstat", pid, *tid);
        const char *second = line ? strchr(line, ' ') : NULL;
        uint64_t delay = second ? strtoull(second, NULL, 10) : 0;
        uint64_t known = map_get(&descendants->delays, *tid);

        /* A running process has waited before. */
        if (delay > known) {
            descendants->preemptions.seen += known || !descendants->target ? delay - known : 0;
            map_put(&descendants->delays, *tid, delay);
        }
    }
}

static void poll_process(struct descendants *descendants, uint32_t pid)
{
    AUTO_FREE char *maps = procfs_read(IGNORED_ERROR, "/proc/%u/maps", pid);

    if (!maps)
        check_owner(descendants, (pid_t)pid);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        char *file = strchr(line, '/');
        if (file && strstr(line, " r-xp "))
            unrecorded_modules_note_loaded(&descendants->unrecorded, pid, &(struct module){file});
    }
}

void descendants_update(struct descendants *descendants, bool is_urgent)
{
    uint64_t now = time_now();
    bool polls = !descendants->event.count;
    if (!descendants->catalog || (now < descendants->next_look && (polls || !is_urgent)))
        return;

    if (polls) {
        uint64_t start = time_of_thread();
        AUTO_FREE id_list processes = descendants->target
                                          ? capture_target_processes(descendants->target)
                                          : procfs_descendants_of(getpid());
        vector_each(pid, &processes) {
            poll_process(descendants, *pid);
            poll_delays(descendants, *pid);
        }

        uint64_t pause = MAX(SHORTEST_POLL_INTERVAL, POLLING_SHARE * (time_of_thread() - start));
        descendants->next_look = time_now() + MIN(pause, LONGEST_POLL_INTERVAL);
        return;
    }

    struct moment moment = read_moment(descendants->clock);
    perf_rings_drain(&descendants->rings, &descendants->attributes, &descendants->order);
    for (struct perf_record record;
         perf_order_next(&descendants->order, moment.monotonic, &record);)
        take_record(descendants, &record, moment);
    preemptions_sweep(&descendants->preemptions, moment.host);
    descendants->next_look = now + RING_INTERVAL;
}

void descendants_note_patched(struct descendants *descendants, pid_t pid)
{
    descendants_update(descendants, true);
    free(map_get_pointer(&descendants->unpatched, (uint64_t)pid));
    map_remove(&descendants->unpatched, (uint64_t)pid);
}

const char *descendants_thread_name(const struct descendants *descendants, uint64_t tid)
{
    return map_get_pointer(&descendants->names, tid);
}

/* Null if none is left in. */
static const char *why_preemption_is_included(const struct descendants *descendants)
{
    if (!descendants->catalog)
        return "sonde did not start the program";
    if (!descendants->event.count)
        return "there is no perf event to report switches";
    if (descendants->preemptions.has_unmatched_threads)
        return "threads ran in an enclave, an emulator or another pid namespace";
    return descendants->preemptions.has_lost ? "switches came faster than they were read" : NULL;
}

void descendants_account(const struct descendants *descendants, struct catalog *catalog)
{
    const struct preemptions *preemptions = &descendants->preemptions;

    preemption_store(metadata_of(catalog),
                     (struct preemption){preemptions->marked, preemptions->marks,
                                         preemptions->elapsed,
                                         why_preemption_is_included(descendants)});
}

void descendants_warn(const struct descendants *descendants, struct catalog *catalog)
{
    const struct preemptions *preemptions = &descendants->preemptions;
    const char *reason = why_preemption_is_included(descendants);
    uint64_t unmarked = preemptions->seen - MIN(preemptions->marked, preemptions->seen);

    map_each(slot, &descendants->unpatched)
        warn_of_unpatched(descendants, (const char *)(uintptr_t)slot->value);

    /* Of lost records, those that were read are the evidence. */
    uint64_t evidence = preemptions->has_lost ? preemptions->seen : unmarked;
    if (reason && preemptions->elapsed && evidence >= NOTABLE_TIME &&
        evidence >= preemptions->elapsed / 100 * NOTABLE_PERCENT)
        diagnostics_warn(diagnostics_of(catalog), "preemption-included",
                         "threads waited {nanoseconds:time} or more for a processor, and the "
                         "calls' times include such waits, as {reason}; record on an idle machine",
                         evidence, reason);
}

void descendants_forget_ended(struct descendants *descendants)
{
    AUTO_FREE struct map named = procfs_find_ended(&descendants->names);
    AUTO_FREE struct map delayed = procfs_find_ended(&descendants->delays);

    map_each(thread, &named)
        name_thread(descendants, (uint32_t)thread->key, NULL);
    map_each(thread, &delayed)
        map_remove(&descendants->delays, thread->key);
    unrecorded_modules_forget_ended(&descendants->unrecorded);
}

void descendants_free(struct descendants *descendants)
{
    preemptions_free(&descendants->preemptions);
    map_free(&descendants->delays);
    map_free_with_values(&descendants->unpatched);
    map_free_with_values(&descendants->names);
    perf_order_free(&descendants->order);
    perf_rings_free(&descendants->rings);
    perf_event_close(&descendants->event);
    unrecorded_modules_free(&descendants->unrecorded);
}
