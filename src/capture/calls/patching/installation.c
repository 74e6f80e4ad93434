#include "capture/calls/patching/installation.h"

#include "capture/calls/patching/code_pages.h"
#include "capture/calls/patching/resume_points.h"
#include "capture/procfs.h"
#include "os/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Some of a binary's data lies beyond its code, and moved instructions have to reach that too. */
#define SHARE_OF_REACH 2

/* Of a limit on address space, the agent takes this share. */
#define SHARE_OF_LIMIT 16

#define TRAMPOLINES_OFFSET 128
_Static_assert(sizeof(struct area_header) <= TRAMPOLINES_OFFSET, "the header comes first");

/* What is known of a process. It holds only while the process is stopped. */
struct outlook {
    struct memory_map map;
    area_list areas;
    struct process_plan plan;
};

/* One visit's work. */
struct installing {
    struct installer *installer;
    struct outlook outlook;
    struct remote_caller caller;
    struct area agent;
    struct code_pages pages;
    detour_list detours;
};

static void find_areas(struct outlook *outlook, pid_t pid)
{
    AUTO_FREE id_list threads = procfs_threads_of(pid);
    AUTO_FREE char *path =
        text_format("/proc/%d/mem", threads.count ? (pid_t)*vector_last(&threads) : pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);

    memory_map_read(&outlook->map, pid);
    vector_free(&outlook->areas);
    outlook->areas = areas_find(&outlook->map, memory);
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

static bool is_as_in_file(struct code_pages *pages, const struct placed_plan *placed,
                          const struct planned_function *function)
{
    const struct patch_plan *plan = &placed->binary->plan;
    size_t jump_size = placed->binary->map.machine->jump_size;

    for (uint32_t i = 0; i < function->window_count; i++) {
        const struct patch_window *window = &plan->windows.items[function->first_window + i];
        const struct operation *last =
            &plan->sites.items[window->first + window->count - 1].operation;
        uint32_t start = plan->sites.items[window->first].operation.address;
        uint32_t places[] = {start, window->island};
        size_t sizes[] = {MAX(last->address + last->size - start, window->island ? 0 : jump_size),
                          jump_size};

        for (size_t k = 0; k < COUNT_OF(places) && places[k]; k++) {
            if (!code_pages_hold(pages, placed->bias + places[k],
                                 image_code_at(placed->binary->image, places[k]).next, sizes[k]))
                return false;
        }
    }
    return true;
}

/* The code, and after it the list of patches. With no pages, it goes by the file alone. */
static struct trampolines write_area(const struct placed_plan *placed, uint64_t start,
                                     struct code_pages *pages, struct area_header *header)
{
    struct binary_plan *binary = placed->binary;
    struct trampolines trampolines = {
        &binary->map, placed->bias, start + offsetof(struct area_header, event_hook),
        start + offsetof(struct area_header, tap_hook), .assembly.start = start};
    byte_buffer *contents = &trampolines.assembly.code;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

    vector_reach(contents, TRAMPOLINES_OFFSET - 1);
    vector_each(function, &binary->plan.functions) {
        if (function->window_count && pages && !is_as_in_file(pages, placed, function))
            function->obstacle = OBSTACLE_CHANGED;
        else if (function->window_count)
            trampolines_add(&trampolines, &binary->plan, function);
    }

    header->patches = contents->count;
    header->patch_count = trampolines.patches.count;
    buffer_put(contents, trampolines.patches.items,
               trampolines.patches.count * sizeof(*trampolines.patches.items));
    header->size = (contents->count + page - 1) / page * page;
    return trampolines;
}

static uint64_t size_of_area(const struct placed_plan *placed)
{
    struct binary_plan *binary = placed->binary;

    if (!binary->area_size) {
        struct area_header header;
        struct trampolines trial = write_area(placed, placed->code.start, NULL, &header);
        trampolines_free(&trial);
        binary->area_size = header.size;
    }
    return binary->area_size;
}

static bool add_area(struct installing *installing, const struct placed_plan *placed,
                     struct error *error)
{
    struct memory_map *map = &installing->outlook.map;
    uint64_t reach = placed->binary->map.machine->reach;
    uint64_t start =
        memory_map_find_room(map, &placed->code, size_of_area(placed), reach / SHARE_OF_REACH);
    struct area area = {
        start ? start : memory_map_find_room(map, &placed->code, size_of_area(placed), reach)};

    area.header = (struct area_header){.recorder = installing->installer->id,
                                       .event_hook = installing->agent.header.event_hook,
                                       .tap_hook = installing->agent.header.tap_hook,
                                       .code = placed->code.start,
                                       .inode = placed->code.inode};
    struct trampolines trampolines =
        write_area(placed, area.start, &installing->pages, &area.header);
    bool ok =
        area.start && !trampolines.assembly.is_out_of_reach
            ? area_map(&area, &trampolines.assembly.code, &installing->caller, error)
            : error_set(error, ERROR_LIMIT, "there is no free memory within a jump's reach of %s",
                        placed->binary->image->path);

    if (ok) {
        installing->installer->plans_used += !placed->binary->has_been_used;
        placed->binary->has_been_used = true;
        vector_push(&installing->installer->fresh, *placed);
        memory_map_add(map, area.start, area.header.size);
        vector_each(patch, &trampolines.patches)
            code_pages_change(&installing->pages, patch->address, patch->after, patch->size);
        vector_each(detour, &trampolines.detours)
            vector_push(&installing->detours, *detour);
    }
    trampolines_free(&trampolines);
    return ok;
}

static bool add_areas(struct installing *installing, struct error *error)
{
    const struct outlook *outlook = &installing->outlook;

    vector_each(placed, &outlook->plan.placed) {
        if (!areas_of_code(&outlook->areas, &placed->code) && !add_area(installing, placed, error))
            return false;
    }
    return true;
}

/* Threads move first. A trampoline does what its window does, whether or not the jump is there. */
static bool write_patches(const struct installing *installing, struct error *error)
{
    const struct tracee *tracee = installing->caller.tracee;
    AUTO_FREE resume_point_list points = resume_points_find(tracee);

    if (!resume_points_divert(&points, tracee, &installing->detours))
        return error_set_system(error, "cannot move a thread of process %d", tracee->pid);
    return code_pages_write(&installing->pages, error);
}

static bool look(struct installer *installer, struct outlook *outlook, pid_t pid,
                 struct error *error)
{
    find_areas(outlook, pid);
    if (!binaries_plan_process(&installer->binaries, pid, &outlook->map, &outlook->plan, error))
        return false;

    vector_each(placed, &outlook->plan.placed)
        size_of_area(placed);
    return true;
}

static bool install(struct tracee *tracee, void *installer, struct error *error)
{
    struct installing installing = {installer, .pages.tracee = tracee};
    struct outlook *outlook = &installing.outlook;

    installing.caller = (struct remote_caller){tracee, &outlook->map};
    bool ok = look(installer, outlook, tracee->pid, error);
    if (ok && has_work(installer, outlook)) {
        ok = clear_up(&installing, error) && load_agent(&installing, error) &&
             add_areas(&installing, error);
        remote_caller_end(&installing.caller);
        ok = write_patches(&installing, ok ? error : IGNORED_ERROR) && ok;
    }

    free_outlook(outlook);
    code_pages_free(&installing.pages);
    vector_free(&installing.detours);
    return ok;
}

/* All that takes time is done while the process still runs. */
bool installation_update(struct installer *installer, pid_t pid, struct error *error)
{
    struct tracee_visit visit = {pid, install, installer, installer->longest_pause};
    struct outlook outlook = {0};

    /* With no right to its memory, the visit says why. */
    memory_map_read(&outlook.map, pid);
    bool ok = !outlook.map.ranges.count || look(installer, &outlook, pid, error);
    if (ok && (!outlook.map.ranges.count || has_work(installer, &outlook)))
        ok = tracee_visit(&visit, error);

    installer->longest_pause = visit.longest_pause;
    free_outlook(&outlook);
    return ok;
}

bool installation_after_exec(struct installer *installer, pid_t pid, struct error *error)
{
    return tracee_visit_after_exec(&(struct tracee_visit){pid, install, installer}, error);
}

bool installation_is_in(const struct installer *installer, pid_t pid)
{
    struct outlook outlook = {0};

    find_areas(&outlook, pid);
    bool is_in = outlook.areas.count && !has_others(installer, &outlook.areas);
    free_outlook(&outlook);
    return is_in;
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
