#include "capture/calls/patching/agent_image.h"

#include "agent/layout.h"
#include "base/units.h"
#include "capture/calls/patching/handover.h"
#include "capture/calls/patching/thread_key.h"
#include "capture/procfs.h"
#include "instrument/probe_files.h"
#include "os/files.h"
#include "symbols/sections.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_PAGE (64 * KIBIBYTE)
#define WHOLE_PAGES(size) (((size) + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE)

/* A process starts with room for this many more threads. It can map more, unless it is filtered. */
#define USUAL_THREADS 64
#define FILTERED_THREADS 1024
#define FEWEST_THREADS 28

static bool find_symbols(struct agent_image *agent)
{
    vector_each(symbol, &agent->image->named) {
        if (strcmp(symbol->name, "sonde_agent_wiped") == 0) {
            agent->wiped = symbol->address;
            agent->wiped_size = symbol->size;
        }
    }
    return agent->wiped && image_address_of(agent->image, "sonde_agent_extras", &agent->extras) &&
           image_address_of(agent->image, "sonde_agent_settings", &agent->settings) &&
           image_address_of(agent->image, "sonde_agent_event", &agent->event_hook) &&
           image_address_of(agent->image, "sonde_agent_tap", &agent->tap_hook);
}

bool agent_image_open(struct agent_image *agent, struct error *error)
{
    struct probe_files files;
    if (!probe_files_find(&files, error))
        return false;

    AUTO_FREE char *folder = path_directory(files.preload);
    AUTO_FREE char *path = text_format("%s/sonde-agent.so", folder);
    probe_files_free(&files);
    agent->image = image_open(path, &(struct symbol_search){0}, error);
    if (!agent->image)
        return error_advise(error, "patching needs x86-64 or AArch64, and a whole installation");

    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(agent->image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && !agent->data)
            agent->data = segment.p_vaddr - segment.p_vaddr % (uint64_t)sysconf(_SC_PAGESIZE);
        if (segment.p_type == PT_LOAD)
            agent->end = WHOLE_PAGES(segment.p_vaddr + segment.p_memsz);
    }
    return find_symbols(agent) ||
           error_set(error, ERROR_MALFORMED, "%s is not sonde's agent", path);
}

void agent_image_free(struct agent_image *agent)
{
    image_close(agent->image);
}

/* After a page for the header. Its only relocations are of addresses within it. */
static byte_buffer lay_out(const struct agent_image *agent, uint64_t base)
{
    Elf *elf = agent->image->elf;
    Elf_Scn *section = section_find(elf, ".rela.dyn");
    Elf_Data *relocations = section ? elf_getdata(section, NULL) : NULL;
    byte_buffer contents = {0};
    GElf_Phdr segment;
    GElf_Rela relocation;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_filesz) {
            vector_reach(&contents, LARGEST_PAGE + segment.p_vaddr + segment.p_filesz - 1);
            memcpy(contents.items + LARGEST_PAGE + segment.p_vaddr,
                   image_code_at(agent->image, segment.p_vaddr).next, segment.p_filesz);
        }
    }
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t value = base + (uint64_t)relocation.r_addend;
        memcpy(vector_reach(&contents, LARGEST_PAGE + relocation.r_offset + sizeof(value) - 1) + 1 -
                   sizeof(value),
               &value, sizeof(value));
    }
    return contents;
}

static uint64_t find_room(const struct memory_map *map, uint64_t size)
{
    const struct mapped_range *highest = map->ranges.items;

    vector_each(range, &map->ranges)
        highest = memory_map_is_binary(range) ? range : highest;

    uint64_t start = memory_map_find_room(map, highest, size + LARGEST_PAGE, (uint64_t)1 << 40);
    return WHOLE_PAGES(start);
}

static bool describe_process(struct sonde_agent_settings *settings, uint64_t *pid,
                             struct remote_caller *caller, struct error *error)
{
    const struct tracee *tracee = caller->tracee;
    struct task_status status;

    procfs_read_status(tracee->pid, &status);
    *pid = (uint64_t)(status.own_process ? status.own_process : tracee->pid);
    settings->pid_namespace = procfs_namespace_of(tracee_living_id(tracee), "pid");
    memcpy(settings->name, status.name, sizeof(settings->name) - 1);
    vector_each(thread, &tracee->threads)
        settings->is_filtered |= remote_has_own_filter(thread->tid);
    return thread_key_find(caller, &settings->key_offset, error);
}

static bool map_data(const struct agent_image *agent, const struct area *area,
                     const byte_buffer *contents, struct remote_caller *caller)
{
    uint64_t data = LARGEST_PAGE + agent->data;
    uint64_t start = area->start + data;

    return remote_call(caller, SYS_mmap, start, area->header.region - start, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX) != -1 &&
           remote_call(caller, SYS_madvise, area->header.roster, agent->wiped_size,
                       MADV_WIPEONFORK) == 0 &&
           tracee_write(caller->tracee, start, contents->items + data, contents->count - data);
}

/* A core dump would fault in every page of it. */
static bool map_region(const struct region *region, const struct area *area,
                       struct remote_caller *caller, struct error *error)
{
    uint64_t size = area->start + area->header.size - area->header.region;
    long theirs = handover_file(caller, region->file.descriptor, area->header.threads, error);
    if (theirs < 0)
        return false;

    bool ok = remote_call(caller, SYS_mmap, area->header.region, size, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_FIXED, (uint64_t)theirs) != -1 ||
              error_set_system(error, "cannot map the buffer into process %d", caller->tracee->pid);
    remote_call(caller, SYS_close, (uint64_t)theirs);
    remote_call(caller, SYS_madvise, area->header.region, size, MADV_DONTDUMP);
    return ok;
}

bool agent_image_load(const struct agent_image *agent, const struct region *region, uint64_t budget,
                      struct remote_caller *caller, struct area *area, struct error *error)
{
    const struct sonde_pool_geometry *blocks = &region->geometry.blocks;
    struct area_header *header = &area->header;
    struct sonde_agent_settings settings = {.region_size = region->size, .is_sparing = !budget};
    uint64_t pid;
    if (!remote_caller_begin(caller, error) || !describe_process(&settings, &pid, caller, error))
        return false;

    size_t threads =
        caller->tracee->threads.count + (settings.is_filtered ? FILTERED_THREADS : USUAL_THREADS);
    uint64_t affordable =
        MAX(budget / (SONDE_AGENT_THREAD_SIZE + ((uint64_t)1 << blocks->slot_shift)),
            caller->tracee->threads.count + FEWEST_THREADS);
    settings.thread_count = MIN(MIN(threads, affordable), SONDE_AGENT_THREADS);
    settings.block_count =
        MIN(MIN(region->usual_blocks + (settings.is_filtered ? threads : 0), affordable),
            blocks->count);

    uint64_t states_size = WHOLE_PAGES(settings.thread_count * SONDE_AGENT_THREAD_SIZE);
    uint64_t threads_size = states_size + (threads < affordable ? SONDE_AGENT_SPARE_SIZE : 0);
    header->size = LARGEST_PAGE + agent->end + threads_size +
                   WHOLE_PAGES(blocks->slots + (settings.block_count << blocks->slot_shift));
    area->start = find_room(caller->map, header->size);

    uint64_t base = area->start + LARGEST_PAGE;
    header->roster = base + agent->wiped;
    header->threads = settings.threads = base + agent->end;
    header->region = settings.region = header->threads + threads_size;
    header->extras = base + agent->extras;
    settings.spare = threads_size > states_size ? header->threads + states_size : 0;
    header->event_hook = base + agent->event_hook;
    header->tap_hook = base + agent->tap_hook;

    AUTO_FREE byte_buffer contents = lay_out(agent, base);
    if (!area_map(area, &contents, caller, error))
        return false;

    bool ok = (map_data(agent, area, &contents, caller) &&
               tracee_write(caller->tracee, base + agent->settings, &settings, sizeof(settings)) &&
               tracee_write(caller->tracee, header->roster, &pid, sizeof(pid))) ||
              error_set_system(error, "cannot map the probe into process %d", caller->tracee->pid);
    ok = ok && map_region(region, area, caller, error);
    if (!ok)
        area_unmap(area, caller, IGNORED_ERROR);
    return ok;
}
