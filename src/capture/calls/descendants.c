#include "capture/calls/descendants.h"

#include "capture/procfs.h"
#include "model/recording.h"
#include "os/time.h"

#include <time.h>
#include <unistd.h>

#define RING_SIZE (256 * KIBIBYTE)
#define RING_INTERVAL (2 * MILLISECOND)

/* Each new thread gets a copy of the event for each processor, and that takes it time. */
#define MOST_PROCESSORS 64

#define POLL_INTERVAL (50 * MILLISECOND)
#define POLLING_SHARE 50

static bool open_event(struct descendants *descendants, pid_t command)
{
    struct perf_event_attr like = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    like.use_clockid = 1;
    like.clockid = CLOCK_MONOTONIC;
    descendants->attributes = perf_event_describe_sideband(&like);
    descendants->attributes.enable_on_exec = 1;
    return sysconf(_SC_NPROCESSORS_ONLN) <= MOST_PROCESSORS &&
           perf_event_open(&descendants->event, &descendants->attributes,
                           &(struct perf_target){.pid = command}, IGNORED_ERROR) &&
           perf_rings_attach(&descendants->rings, &descendants->event, RING_SIZE, IGNORED_ERROR);
}

static void note_blind_spot(const struct descendants *descendants, const char *reason)
{
    metadata_set(metadata_of(descendants->catalog), METADATA_DESCENDANTS,
                 "{reason}, so a short-lived one whose probes did not connect may have been missed",
                 reason);
}

bool descendants_follow(struct descendants *descendants, struct catalog *catalog, pid_t command)
{
    descendants->catalog = catalog;
    if (open_event(descendants, command))
        return true;

    perf_event_close(&descendants->event);
    note_blind_spot(descendants, "watched by polling, with no perf event");
    return false;
}

/* The kernel tells an ordinary user nothing more of a process that has become someone else's. */
static void check_owner(const struct descendants *descendants, pid_t pid)
{
    struct task_status status;

    if (geteuid() != 0 && procfs_read_status(pid, &status) && status.user != geteuid())
        diagnostics_warn(diagnostics_of(descendants->catalog), "process-hidden",
                         "{name} ran as another user, out of sight, and nothing that it ran is "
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

static void take_record(struct descendants *descendants, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t first = perf_word(&body);
    uint32_t pid = (uint32_t)first;
    struct perf_mapping mapping;

    if (record->type == PERF_RECORD_COMM) {
        bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        name_thread(descendants, (uint32_t)(first >> 32), is_exec ? NULL : perf_text(body));
        if (is_exec)
            unrecorded_modules_note_start(&descendants->unrecorded, pid, true);
    } else if (record->type == PERF_RECORD_FORK) {
        uint64_t threads = perf_word(&body);
        name_thread(descendants, (uint32_t)threads,
                    descendants_thread_name(descendants, threads >> 32));
        if ((uint32_t)threads == pid)
            unrecorded_modules_note_start(&descendants->unrecorded, pid, false);
    } else if (record->type == PERF_RECORD_EXIT && (uint32_t)perf_word(&body) == pid) {
        check_owner(descendants, (pid_t)pid);
    } else if (record->type == PERF_RECORD_MMAP2 && perf_record_mapping(record, &mapping)) {
        unrecorded_modules_note_loaded(&descendants->unrecorded, pid, &mapping.module);
    } else if (record->type == PERF_RECORD_LOST) {
        note_blind_spot(descendants, "they came faster than they were read");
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
        clock_t start = clock();
        AUTO_FREE id_list processes = procfs_descendants_of(getpid());
        vector_each(pid, &processes)
            poll_process(descendants, *pid);

        uint64_t cost = (uint64_t)(clock() - start) * (SECOND / CLOCKS_PER_SEC);
        descendants->next_look = now + MAX(POLL_INTERVAL, POLLING_SHARE * cost);
        return;
    }

    perf_rings_drain(&descendants->rings, &descendants->attributes, &descendants->order);
    for (struct perf_record record; perf_order_next(&descendants->order, now, &record);)
        take_record(descendants, &record);
    descendants->next_look = now + RING_INTERVAL;
}

const char *descendants_thread_name(const struct descendants *descendants, uint64_t tid)
{
    return map_get_pointer(&descendants->names, tid);
}

void descendants_free(struct descendants *descendants)
{
    map_free_with_values(&descendants->names);
    perf_order_free(&descendants->order);
    perf_rings_free(&descendants->rings);
    perf_event_close(&descendants->event);
    unrecorded_modules_free(&descendants->unrecorded);
}
