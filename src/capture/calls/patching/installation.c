#include "capture/calls/patching/installation.h"

#include "capture/calls/patching/code_pages.h"
#include "capture/calls/patching/draft.h"
#include "capture/calls/patching/resume_points.h"
#include "capture/procfs.h"
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Of a limit on address space, the agent takes this share. */
#define SHARE_OF_LIMIT 16

/* The two highest bits of an entry say that a page is in memory, or in swap. */
#define PAGEMAP_IN_USE_SHIFT 62

/* What is known of a process. It holds only while the process is stopped. */
struct outlook {
    struct memory_map map;
    area_list areas;
    struct process_plan plan;
};

typedef VECTOR(struct area_draft) area_draft_list;

struct installing {
    struct installer *installer;
    area_draft_list ready; /* from before the visit */

    /* Of one try. */
    struct outlook outlook;
    struct remote_caller caller;
    struct area agent;
    area_draft_list drafts;
};

/* The main thread may have ended. */
static int open_memory(pid_t pid)
{
    AUTO_FREE id_list threads = procfs_threads_of(pid);
    size_t living = 0;

    while (living + 1 < threads.count && !procfs_thread_is_alive((pid_t)threads.items[living]))
        living++;

    AUTO_FREE char *path =
        text_format("/proc/%d/mem", threads.count ? (pid_t)threads.items[living] : pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void find_areas(struct outlook *outlook, pid_t pid)
{
    AUTO_CLOSE int memory = open_memory(pid);

    memory_map_read(&outlook->map, pid);
    vector_free(&outlook->areas);
    outlook->areas = areas_find(&outlook->map, memory);
}

static void free_drafts(area_draft_list *drafts)
{
    vector_each(draft, drafts)
        area_draft_free(draft);
    vector_free(drafts);
}

static void free_outlook(struct outlook *outlook)
{
    memory_map_free(&outlook->map);
    vector_free(&outlook->areas);
    vector_free(&outlook->plan.placed);
}

static bool has_others(const struct installer *installer, const area_list *areas)
{
    vector_each(area, areas) {
        if (area->header.recorder != installer->id)
            return true;
    }
    return false;
}

static bool has_work(const struct installer *installer, const struct outlook *outlook)
{
    if (!outlook->areas.count || has_others(installer, &outlook->areas))
        return outlook->plan.needs_agent;

    vector_each(area, &outlook->areas) {
        if (area_is_orphan(area, &outlook->map))
            return true;
    }
    vector_each(placed, &outlook->plan.placed) {
        if (!areas_of_code(&outlook->areas, &placed->code))
            return true;
    }
    return false;
}

static bool is_recorded_by_another(const struct tracee *tracee, const struct area *agent)
{
    struct sonde_region region;

    return agent && tracee_read(tracee, agent->header.region, &region, sizeof(region)) &&
           region.magic == SONDE_REGION_MAGIC && !region.closed &&
           !(region.recorder_lock[0] & SONDE_RECORDER_DIED);
}

/* What a recorder left when it died, and the trampolines of libraries that have gone. */
static bool clear_up(struct installing *installing, struct error *error)
{
    struct outlook *outlook = &installing->outlook;
    const struct tracee *tracee = installing->caller.tracee;
    bool has_changed = has_others(installing->installer, &outlook->areas);

    if (has_changed && is_recorded_by_another(tracee, areas_agent(&outlook->areas))) {
        error_set(error, ERROR_TARGET, "another recorder has patched process %d", tracee->pid);
        return error_advise(error, "stop that one first");
    }
    if (has_changed && !areas_remove(&outlook->areas, &installing->caller, &(bool){0}, error))
        return false;
    if (has_changed)
        find_areas(outlook, tracee->pid);

    vector_each(area, &outlook->areas) {
        if (area_is_orphan(area, &outlook->map) && !area_unmap(area, &installing->caller, error))
            return false;
    }
    return true;
}

/* A user may lock 8 MiB, and that has to hold the whole program. */
static uint64_t budget_for(const struct installing *installing)
{
    pid_t tid = tracee_living_id(installing->caller.tracee);
    AUTO_FREE char *status = procfs_read(IGNORED_ERROR, "/proc/%d/status", tid);
    const char *locked = status ? strstr(status, "\nVmLck:") : NULL;
    struct rlimit limit = {RLIM_INFINITY};

    if (installing->outlook.plan.may_lock_memory ||
        (locked && strtoul(locked + strlen("\nVmLck:"), NULL, 10)))
        return 0;

    prlimit(tid, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur / SHARE_OF_LIMIT;
}

static bool load_agent(struct installing *installing, struct error *error)
{
    const struct installer *installer = installing->installer;
    const struct area *known = areas_agent(&installing->outlook.areas);
    struct area *agent = &installing->agent;

    *agent = known ? *known : (struct area){.header.recorder = installer->id};
    if (known)
        return true;
    if (!agent_image_load(&installer->agent, installer->region, budget_for(installing),
                          &installing->caller, agent, error))
        return false;

    memory_map_add(&installing->outlook.map, agent->start, agent->header.size);
    return true;
}

static bool take_ready_draft(struct installing *installing, const struct placed_plan *placed)
{
    struct memory_map *map = &installing->outlook.map;

    vector_each(draft, &installing->ready) {
        if (area_draft_fits(draft, placed, map)) {
            memory_map_add(map, draft->area.start, draft->area.header.size);
            vector_push(&installing->drafts, *draft);
            *draft = (struct area_draft){0};
            return true;
        }
    }
    return false;
}

/* For each binary that has no area yet. */
static bool draft_areas(struct installing *installing, int memory, struct error *error)
{
    struct outlook *outlook = &installing->outlook;
    area_draft_list *drafts = &installing->drafts;

    vector_each(placed, &outlook->plan.placed) {
        if (areas_of_code(&outlook->areas, &placed->code) || take_ready_draft(installing, placed))
            continue;
        if (!area_draft_write(vector_reach(drafts, drafts->count), placed, &outlook->map, memory,
                              error))
            return false;
    }
    return true;
}

static bool map_areas(struct installing *installing, struct error *error)
{
    vector_each(draft, &installing->drafts) {
        struct area_header *header = &draft->area.header;

        header->recorder = installing->installer->id;
        header->event_hook = installing->agent.header.event_hook;
        header->tap_hook = installing->agent.header.tap_hook;
        if (!area_map(&draft->area, &draft->trampolines.assembly.code, &installing->caller, error))
            return false;
    }
    return true;
}

/* Threads move first. A trampoline does what its window does, whether or not the jump is there. */
static bool write_patches(const struct installing *installing, struct error *error)
{
    const struct tracee *tracee = installing->caller.tracee;
    struct installer *installer = installing->installer;
    AUTO_FREE resume_point_list points = resume_points_find(tracee);

    vector_each(draft, &installing->drafts) {
        if (!resume_points_divert(&points, tracee, &draft->trampolines.detours, error) ||
            !code_pages_patch(tracee, &draft->trampolines.patches, error))
            return false;

        installer->plans_used += !draft->placed.binary->has_been_used;
        draft->placed.binary->has_been_used = true;
        vector_push(&installer->fresh, draft->placed);
    }
    return true;
}

static bool look(struct installing *installing, pid_t pid, struct error *error)
{
    struct outlook *outlook = &installing->outlook;

    find_areas(outlook, pid);
    return !outlook->map.ranges.count ||
           binaries_plan_process(&installing->installer->binaries, pid, &outlook->map,
                                 &outlook->plan, error);
}

static bool install(struct tracee *tracee, void *context, struct error *error)
{
    struct installing *installing = context;

    installing->caller = (struct remote_caller){tracee, &installing->outlook.map};
    bool ok = look(installing, tracee->pid, error);
    if (ok && has_work(installing->installer, &installing->outlook)) {
        ok = clear_up(installing, error) && draft_areas(installing, tracee->memory, error) &&
             load_agent(installing, error) && map_areas(installing, error);
        remote_caller_end(&installing->caller);
        ok = ok && write_patches(installing, error);
    }

    free_outlook(&installing->outlook);
    free_drafts(&installing->drafts);
    return ok;
}

/* The kernel maps a page as it is first used. */
static bool is_untouched(pid_t pid, const struct mapped_range *code)
{
    AUTO_FREE char *path = text_format("/proc/%d/pagemap", pid);
    AUTO_CLOSE int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    size_t count = (code->end - code->start) / page;
    AUTO_FREE uint64_t *entries = memory_zeroed(count, sizeof(*entries));
    bool is_so =
        file_read_at(pagemap, entries, count * sizeof(*entries),
                     code->start / page * sizeof(*entries)) == (ssize_t)(count * sizeof(*entries));

    for (size_t i = 0; i < count; i++)
        is_so &= !(entries[i] >> PAGEMAP_IN_USE_SHIFT);
    return is_so;
}

static bool has_any_run(const struct outlook *outlook, pid_t pid)
{
    vector_each(placed, &outlook->plan.placed) {
        if (!areas_of_code(&outlook->areas, &placed->code) && !is_untouched(pid, &placed->code))
            return true;
    }
    return false;
}

/* Returns whether there is anything to do. With no right to its memory, the visit will say why. */
static bool prepare(struct installing *installing, struct tracee_visit *visit, bool *ok,
                    struct error *error)
{
    pid_t pid = visit->pid;
    struct outlook *outlook = &installing->outlook;
    AUTO_CLOSE int memory = open_memory(pid);

    *ok = look(installing, pid, error);
    bool is_needed =
        *ok && (!outlook->map.ranges.count || has_work(installing->installer, outlook));
    if (is_needed && visit->only_thread && has_any_run(outlook, pid))
        visit->only_thread = 0;
    if (is_needed && memory >= 0 && !has_others(installing->installer, &outlook->areas) &&
        draft_areas(installing, memory, IGNORED_ERROR)) {
        installing->ready = installing->drafts;
        installing->drafts = (area_draft_list){0};
    }

    free_outlook(outlook);
    free_drafts(&installing->drafts);
    return is_needed;
}

bool installation_update(struct installer *installer, pid_t pid, pid_t loader, struct error *error)
{
    struct installing installing = {installer};
    struct tracee_visit visit = {pid, install, &installing, installer->longest_pause, loader};
    bool ok;

    if (prepare(&installing, &visit, &ok, error))
        ok = tracee_visit(&visit, error);
    installer->longest_pause = visit.longest_pause;
    free_drafts(&installing.ready);
    return ok;
}

bool installation_after_exec(struct installer *installer, pid_t pid, struct error *error)
{
    return tracee_visit_after_exec(
        &(struct tracee_visit){pid, install, &(struct installing){installer}}, error);
}

bool installation_is_in(const struct installer *installer, pid_t pid)
{
    struct outlook outlook = {0};

    find_areas(&outlook, pid);
    bool is_in = outlook.areas.count && !has_others(installer, &outlook.areas);
    free_outlook(&outlook);
    return is_in;
}

/* The kernel refuses for a process that is ending too, but that one has no memory. */
bool installation_is_hidden(pid_t pid)
{
    AUTO_CLOSE int memory = open_memory(pid);
    if (memory >= 0 || errno != EACCES)
        return false;

    AUTO_FREE char *status = procfs_read(IGNORED_ERROR, "/proc/%d/status", pid);
    return status && strstr(status, "\nVmSize:");
}

struct removal {
    const struct installer *installer;
    bool is_restored;
};

static bool uninstall(struct tracee *tracee, void *context, struct error *error)
{
    struct removal *removal = context;
    struct outlook outlook = {0};
    struct remote_caller caller = {tracee, &outlook.map};

    find_areas(&outlook, tracee->pid);
    bool ok = has_others(removal->installer, &outlook.areas) ||
              areas_remove(&outlook.areas, &caller, &removal->is_restored, error);
    remote_caller_end(&caller);
    free_outlook(&outlook);
    return ok;
}

bool installation_remove(struct installer *installer, pid_t pid, bool *is_restored,
                         struct error *error)
{
    struct removal removal = {installer};
    bool ok = tracee_visit(&(struct tracee_visit){pid, uninstall, &removal}, error);

    *is_restored = removal.is_restored;
    return ok;
}
