#include "decode/pt/machine_state.h"

#include "decode/perf/sideband_files.h"
#include "os/files.h"
#include "symbols/given_images.h"
#include "symbols/stubs.h"

#include <gelf.h>

void pt_machine_start(struct pt_machine *machine, struct image_cache *images,
                      const struct pt_timing *timing)
{
    *machine = (struct pt_machine){.images = images, .timing = timing};
    pthread_mutex_init(&machine->lock, NULL);
    sideband_start(&machine->sideband, catalog_create(), images, &machine->header);
    vector_reach(&machine->spaces, PT_COMMON_SPACE);
}

void pt_machine_free(struct pt_machine *machine)
{
    vector_each(space, &machine->spaces) {
        vector_free(&space->space.mappings);
        free(space->is_open);
    }
    vector_each(history, &machine->processes)
        vector_free(history);
    vector_each(history, &machine->processors)
        vector_free(history);
    vector_each(thread, &machine->threads)
        free(thread->name);
    vector_each(code, &machine->saved_code)
        vector_free(&code->bytes);

    vector_free(&machine->spaces);
    vector_free(&machine->processes);
    vector_free(&machine->processors);
    vector_free(&machine->threads);
    vector_free(&machine->saved_code);
    map_free(&machine->process_indexes);
    map_free(&machine->processor_indexes);
    map_free(&machine->thread_indexes);
    map_free(&machine->page_tables);
    map_free(&machine->departures);
    sideband_free(&machine->sideband);
    catalog_free(machine->sideband.catalog);
    perf_header_free(&machine->header);
    pthread_mutex_destroy(&machine->lock);
}

/* Gives a new key the next index. */
static uint32_t index_of(struct map *indexes, uint64_t key)
{
    if (!map_get(indexes, key))
        map_put(indexes, key, indexes->count + 1);
    return (uint32_t)map_get(indexes, key) - 1;
}

uint32_t pt_machine_thread(struct pt_machine *machine, uint32_t pid, uint32_t tid)
{
    uint32_t index = index_of(&machine->thread_indexes, tid);
    struct pt_thread *thread = vector_reach(&machine->threads, index);

    thread->pid = pid;
    thread->tid = tid;
    thread->process = index_of(&machine->process_indexes, pid);
    vector_reach(&machine->processes, thread->process);
    return index;
}

static void copy_mappings(struct address_space *to, const struct address_space *from)
{
    to->mappings.count = 0;
    vector_each(mapping, &from->mappings)
        vector_push(&to->mappings, *mapping);
}

static bool only_adds(const struct address_space *before, const struct address_space *after)
{
    size_t kept = 0;

    vector_each(new, &after->mappings) {
        if (kept == before->mappings.count)
            break;
        const struct mapping *old = &before->mappings.items[kept];
        kept += old->start == new->start && old->end == new->end && old->offset == new->offset &&
                old->file == new->file;
    }
    return kept == before->mappings.count;
}

/*
 * Code cannot run before it is mapped, so an addition may as well have been there from the start.
 * Exact times then matter only where something was replaced.
 */
static void note_task(struct pt_machine *machine, uint32_t pid, uint32_t tid, uint64_t time)
{
    const struct task *task = sideband_task(&machine->sideband, pid, tid);
    uint32_t index = pt_machine_thread(machine, pid, tid);
    struct pt_thread *thread = &machine->threads.items[index];
    pt_history *history = &machine->processes.items[thread->process];

    if (task->name)
        text_replace(&thread->name, text_copy(task->name));
    machine->latest_time = MAX(machine->latest_time, time);
    if (!history->count ||
        !only_adds(&machine->spaces.items[vector_last(history)->index].space, task->space)) {
        vector_push(history, (struct pt_change){time, (uint32_t)machine->spaces.count});
        vector_push(&machine->spaces, (struct pt_space){0});
    }
    copy_mappings(&machine->spaces.items[vector_last(history)->index].space, task->space);
    if (task->space->mappings.count)
        machine->usual_thread = index + 1;
}

static void note_switch(struct pt_machine *machine, uint32_t cpu, uint64_t ids, uint64_t time)
{
    if ((uint32_t)ids == PERF_NO_ID || ids >> 32 == PERF_NO_ID)
        return;

    uint32_t thread = pt_machine_thread(machine, (uint32_t)ids, (uint32_t)(ids >> 32));
    if (cpu == PERF_NO_ID)
        return;

    pt_history *history =
        vector_reach(&machine->processors, index_of(&machine->processor_indexes, cpu));
    if (!history->count || vector_last(history)->index != thread)
        vector_push(history, (struct pt_change){time, thread, map_get(&machine->departures, cpu)});
    else if (vector_last(history)->vacated == vector_last(history)->time)
        vector_last(history)->time = time; /* until now, only the one before had told of it */

    map_remove(&machine->departures, cpu);
    machine->latest_time = MAX(machine->latest_time, time);
}

static void note_departure(struct pt_machine *machine, struct perf_origin origin, uint64_t time)
{
    /* A thread that was running when tracing began has no record of its arrival. */
    if (!map_get(&machine->processor_indexes, origin.cpu))
        note_switch(machine, origin.cpu, (uint64_t)origin.tid << 32 | origin.pid, time);
    if (time)
        map_put(&machine->departures, origin.cpu, time);
}

bool pt_machine_wants(uint32_t type)
{
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
           type == PERF_RECORD_ITRACE_START || type == PERF_RECORD_SWITCH ||
           type == PERF_RECORD_SWITCH_CPU_WIDE;
}

void pt_machine_take(struct pt_machine *machine, const struct perf_record *record)
{
    struct perf_origin origin = perf_record_origin(record);
    uint64_t time = pt_timing_ticks_at(machine->timing, origin.time);
    struct bytes body = record->body;
    uint64_t ids = perf_word(&body);
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
        sideband_take(&machine->sideband, record);
        if ((uint32_t)ids != PERF_NO_ID)
            note_task(machine, (uint32_t)ids, (uint32_t)(ids >> 32), time);
        break;
    case PERF_RECORD_FORK:
        sideband_take(&machine->sideband, record);
        note_task(machine, (uint32_t)ids, (uint32_t)perf_word(&body), time);
        break;
    case PERF_RECORD_ITRACE_START:
        note_switch(machine, origin.cpu, ids, time);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (is_out)
            note_departure(machine, origin, time);
        else
            note_switch(machine, origin.cpu, (uint64_t)origin.tid << 32 | origin.pid, time);
        if (is_out && record->type == PERF_RECORD_SWITCH_CPU_WIDE)
            note_switch(machine, origin.cpu, ids, time);
        break;
    case PERF_RECORD_EXIT:
        /* A task's own events end with it, so no record of its last switch follows. */
        if (time)
            map_put(&machine->departures, origin.cpu, time);
        break;
    default:
        break;
    }
}

bool pt_machine_map(struct pt_machine *machine, uint32_t pid, const char *path,
                    struct mapping mapping, uint64_t time)
{
    struct task *task = sideband_task(&machine->sideband, pid, pid);
    bool replaces = false;

    vector_each(old, &task->space->mappings)
        replaces |= old->start == mapping.start && strcmp(old->file->module.path, path) != 0;
    if (!task->name)
        task->name = text_copy(path_base(path));
    sideband_map(&machine->sideband, task->space, &(struct module){.path = (char *)path}, mapping);
    note_task(machine, pid, pid, time);
    return replaces;
}

/* Libraries overlap as linked, which is harmless where the trace has mappings of its own. */
static bool has_rival(struct image_cache *images, const struct image *image, bool has_mappings,
                      struct diagnostics *diagnostics)
{
    const struct image *rival = given_images_rival(images, image);
    if (!rival || !rival->elf || !image->elf)
        return false;

    if (!has_mappings || pt_is_kernel_address(image->symbols.items[0].address))
        symbolizer_warn_of_rival(diagnostics, image, rival);
    return true;
}

void pt_machine_map_given(struct pt_machine *machine, struct diagnostics *diagnostics)
{
    bool has_mappings = machine->sideband.files.entries.count;

    vector_each(given, &machine->images->given) {
        struct image *image = *given;
        struct module module = {image->path, image->build_id};
        uint64_t bias = map_get(&machine->images->biases, (uintptr_t)image);
        GElf_Phdr segment;
        if (has_rival(machine->images, image, has_mappings, diagnostics))
            continue;

        for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
            struct mapping mapping = {.start = segment.p_vaddr + bias, .offset = segment.p_offset};
            mapping.end = mapping.start + segment.p_filesz;
            if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
                continue;

            uint32_t space =
                pt_is_kernel_address(mapping.start) ? PT_KERNEL_SPACE : PT_COMMON_SPACE;
            image_cache_assign(machine->images, &module, image);
            sideband_map(&machine->sideband, &machine->spaces.items[space].space, &module, mapping);
        }
    }
}

void pt_machine_seal(struct pt_machine *machine)
{
    struct address_space *kernel = &machine->spaces.items[PT_KERNEL_SPACE].space;

    if (!kernel->mappings.count)
        copy_mappings(kernel, &machine->sideband.kernel);
    vector_each(space, &machine->spaces)
        space->is_open = memory_zeroed(space->space.mappings.count + 1, sizeof(bool));
}

/* The last change that is not after `time`, or else the first. The history is not empty. */
static size_t pt_history_find(const pt_history *history, uint64_t time)
{
    size_t earlier = vector_count_leading(change, history, change->time <= time);

    return earlier ? earlier - 1 : 0;
}

size_t pt_history_find_thread(const pt_history *history, uint64_t time, enum pt_moment moment)
{
    size_t index = pt_history_find(history, time);
    const struct pt_change *last = &history->items[index];
    const struct pt_change *next = last + 1;
    if (index + 1 == history->count || time < last->time)
        return index;

    /*
     * Only the kernel's own work for the old thread goes on after the record of its leaving. On
     * hardware that took 2 us, and the new thread was traced for 0.5 us before its own record.
     */
    bool is_late = next->time - time < (next->time - next->vacated) / 4;
    if (next->vacated && next->vacated <= time)
        return index + (moment != PT_RUNS_IN_KERNEL || is_late);

    /* The clock lags behind the records, and some are missing, so take the nearest. */
    if (moment == PT_SWITCHES || (moment == PT_WAKES_IN_KERNEL && !next->vacated))
        return index + ((next->vacated ? next->vacated : next->time) - time < time - last->time);
    return index;
}

uint32_t pt_machine_space_of(const struct pt_machine *machine, uint32_t thread, uint64_t time)
{
    const pt_history *history = &machine->processes.items[machine->threads.items[thread].process];

    return history->count ? history->items[pt_history_find(history, time)].index : PT_COMMON_SPACE;
}

/* A recording or an archive may have brought the file along. */
static void adopt_assigned(struct pt_machine *machine, struct mapped_file *file)
{
    vector_each(assignment, &machine->images->assignments) {
        bool needs_check = file->identity.mapped.end && !assignment->image->is_copy;
        if (!file->was_opened && !needs_check &&
            strcmp(assignment->module.path, file->module.path) == 0 &&
            build_id_equal(&assignment->module.build_id, &file->module.build_id)) {
            file->image = assignment->image;
            file->was_opened = true;
        }
    }
}

static bool may_be_kernel(const struct image *image)
{
    return !image->elf ||
           (image->symbols.count && pt_is_kernel_address(vector_last(&image->symbols)->address));
}

/* With no anchor, nothing can show that the running kernel is the one, so it is not even read. */
static void open_kernel(struct pt_machine *machine)
{
    struct sideband *sideband = &machine->sideband;
    struct mapped_file *file = &sideband->kernel_file;

    adopt_assigned(machine, file);
    if (!file->was_opened && !sideband->kernel_anchor) {
        file->was_opened = true;
        vector_each(given, &machine->images->given)
            file->image = may_be_kernel(*given) ? *given : file->image;
        if (file->image)
            image_cache_assign(machine->images, &file->module, file->image);
    }
    sideband_open_kernel(sideband);
}

static void open_mapping(struct pt_machine *machine, struct mapping *mapping, bool *is_open)
{
    pthread_mutex_lock(&machine->lock);
    if (!*is_open) {
        adopt_assigned(machine, mapping->file);
        if (mapping->file->is_kernel_module)
            open_kernel(machine);
        sideband_open_mapping(&machine->sideband, mapping);
        if (mapping->file->image) {
            symbolizer_prepare_lines(machine->symbolizer, mapping->file->image);
            stubs_name(mapping->file->image);
        }
        __atomic_store_n(is_open, true, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&machine->lock);
}

static struct pt_site locate_in_kernel(struct pt_machine *machine, uint64_t address)
{
    struct sideband *sideband = &machine->sideband;

    if (!__atomic_load_n(&machine->is_kernel_open, __ATOMIC_ACQUIRE)) {
        pthread_mutex_lock(&machine->lock);
        open_kernel(machine);
        if (sideband->kernel_file.image)
            stubs_name(sideband->kernel_file.image);
        __atomic_store_n(&machine->is_kernel_open, true, __ATOMIC_RELEASE);
        pthread_mutex_unlock(&machine->lock);
    }
    return (struct pt_site){&sideband->kernel_file, address - sideband->kernel_bias};
}

static struct bytes code_at(const struct pt_machine *machine, const struct pt_site *site,
                            uint64_t address)
{
    uint64_t offset;

    vector_each(saved, &machine->saved_code) {
        offset = address - saved->address;
        if (offset < saved->bytes.count)
            return bytes_over(saved->bytes.items + offset, saved->bytes.count - offset);
    }
    return site->file && site->file->image
               ? image_bytes_at(site->file->image, site->linked, &offset)
               : bytes_over(NULL, 0);
}

struct pt_site pt_machine_locate(struct pt_machine *machine, uint32_t space, uint64_t address)
{
    const struct pt_space *own = &machine->spaces.items[space];
    size_t index = vector_count_leading(each, &own->space.mappings, each->end <= address);
    struct pt_site site = {.linked = address};

    if (index < own->space.mappings.count && own->space.mappings.items[index].start <= address) {
        struct mapping *mapping = &own->space.mappings.items[index];
        bool *is_open = &own->is_open[index];
        if (!__atomic_load_n(is_open, __ATOMIC_ACQUIRE))
            open_mapping(machine, mapping, is_open);
        site = (struct pt_site){mapping->file, address - mapping->bias};
    } else if (space == PT_KERNEL_SPACE) {
        site = locate_in_kernel(machine, address);
    }
    site.code = code_at(machine, &site, address);
    return site;
}
