#include "capture/calls/patching/areas.h"

#include "capture/calls/patching/code_pages.h"
#include "capture/calls/patching/resume_points.h"
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define AREA_MAGIC UINT64_C(0x3141455241444e53)
#define MOST_PATCHES (1U << 24)

area_list areas_find(const struct memory_map *map, int memory)
{
    area_list areas = {0};

    vector_each(range, &map->ranges) {
        struct area area = {range->start};

        if (!range->offset && text_after(range->path, "/memfd:" SONDE_AREA_NAME) &&
            file_read_at(memory, &area.header, sizeof(area.header), range->start) ==
                sizeof(area.header) &&
            area.header.magic == AREA_MAGIC && area.header.patch_count < MOST_PATCHES)
            vector_push(&areas, area);
    }
    return areas;
}

const struct area *areas_agent(const area_list *areas)
{
    vector_each(area, areas) {
        if (!area->header.code)
            return area;
    }
    return NULL;
}

const struct area *areas_of_code(const area_list *areas, const struct mapped_range *code)
{
    vector_each(area, areas) {
        if (area->header.inode == code->inode &&
            area->header.code - code->start < code->end - code->start)
            return area;
    }
    return NULL;
}

/* The program may have changed its code's protection since. */
bool area_is_orphan(const struct area *area, const struct memory_map *map)
{
    vector_each(range, &map->ranges) {
        if (range->inode == area->header.inode &&
            area->header.code - range->start < range->end - range->start)
            return false;
    }
    return area->header.code;
}

bool area_map(struct area *area, byte_buffer *contents, struct remote_caller *caller,
              struct error *error)
{
    if (!remote_caller_begin(caller, error))
        return false;

    long theirs = remote_call(caller, SYS_memfd_create, caller->name, MFD_CLOEXEC);
    AUTO_FREE char *path = text_format("/proc/%d/fd/%ld", caller->thread->tid, theirs);
    AUTO_CLOSE int ours = theirs < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    long start = -1;

    area->header.magic = AREA_MAGIC;
    memcpy(contents->items, &area->header, sizeof(area->header));
    if (ours >= 0 && file_write_all(ours, contents->items, contents->count))
        start = remote_call(caller, SYS_mmap, area->start, area->header.size, PROT_READ | PROT_EXEC,
                            MAP_PRIVATE | MAP_FIXED_NOREPLACE, (uint64_t)theirs);
    if (start == -1)
        error_set_system(error, "cannot map the probe into process %d", caller->tracee->pid);
    if (start == -1 && error->number == EEXIST)
        error->code = ERROR_BUSY;
    if (theirs >= 0)
        remote_call(caller, SYS_close, (uint64_t)theirs);

    return start != -1;
}

bool area_unmap(const struct area *area, struct remote_caller *caller, struct error *error)
{
    return remote_caller_begin(caller, error) &&
           (remote_call(caller, SYS_munmap, area->start, area->header.size) == 0 ||
            error_set_system(error, "cannot unmap the probe from process %d", caller->tracee->pid));
}

/* A thread can stand on an island, which is about to be padding again. */
static bool undo(const struct area *area, const struct tracee *tracee, resume_point_list *points,
                 struct error *error)
{
    AUTO_FREE code_patch_list patches = {0};
    AUTO_FREE detour_list islands = {0};

    vector_reserve(&patches, area->header.patch_count + 1);
    patches.count = area->header.patch_count;
    if (!tracee_read(tracee, area->start + area->header.patches, patches.items,
                     patches.count * sizeof(*patches.items)))
        return error_set_system(error, "cannot read the patches of process %d", tracee->pid);

    vector_each(patch, &patches) {
        if (patch->is_island)
            vector_push(&islands, (struct detour){patch->address, patch->trampoline});
    }
    return resume_points_divert(points, tracee, &islands, error) &&
           code_pages_restore(tracee, &patches, error);
}

/* Each is struck off first. Should the recorder die, the next must not unmap what has come since.
 */
static bool unmap_agent(const struct area *agent, struct remote_caller *caller, struct error *error)
{
    struct sonde_agent_extras extras = {0};

    tracee_read(caller->tracee, agent->header.extras, &extras, sizeof(extras));
    for (uint64_t count = MIN(extras.count, SONDE_AGENT_EXTRAS); count--;) {
        struct area extra = {extras.all[count].start, .header.size = extras.all[count].size};

        if (tracee_write(caller->tracee, agent->header.extras, &count, sizeof(count)) &&
            extra.header.size && !area_unmap(&extra, caller, error))
            return false;
    }
    return area_unmap(agent, caller, error);
}

/* The agent's goes last, so that a recorder which comes later can tell that this one has gone. */
bool areas_remove(const area_list *areas, struct remote_caller *caller, bool *is_restored,
                  struct error *error)
{
    AUTO_FREE resume_point_list points = resume_points_find(caller->tracee);

    vector_each(area, areas) {
        if (!area_is_orphan(area, caller->map) && !undo(area, caller->tracee, &points, error))
            return false;
    }

    *is_restored = true;
    vector_each(area, areas) {
        vector_each(point, &points) {
            if (point->pc - area->start < area->header.size &&
                !(caller->tracee->is_overdue && resume_point_seems_stale(point, caller->tracee)))
                return error_set(error, ERROR_BUSY, "thread %d is still inside an earlier probe",
                                 point->thread->tid);
        }
    }

    vector_each(area, areas) {
        if (area->header.code && !area_unmap(area, caller, error))
            return false;
    }
    return !areas_agent(areas) || unmap_agent(areas_agent(areas), caller, error);
}
