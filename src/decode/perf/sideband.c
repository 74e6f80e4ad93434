#include "decode/perf/sideband.h"

#include "decode/perf/sideband_files.h"
#include "decode/perf/sideband_jit.h"
#include "model/event.h"
#include "os/files.h"
#include "symbols/kernel.h"
#include "symbols/thread_root.h"

#define MOST_MAPPINGS (1U << 16) /* of one process, as in Linux by default */

void sideband_start(struct sideband *sideband, struct catalog *catalog, struct image_cache *images,
                    const struct perf_header *header)
{
    *sideband = (struct sideband){
        .catalog = catalog,
        .images = images,
        .symbolizer = symbolizer_create(catalog, images),
        .header = header,
        .versions = 1,
        .kernel.version = 1,
        .kernel_file.module.path = KERNEL_MODULE_PATH,
        .cache = memory_zeroed(1U << SIDEBAND_CACHE_BITS, sizeof(*sideband->cache)),
    };
    symbolizer_group_unnamed(sideband->symbolizer);
}

void sideband_share_symbolizer(struct sideband *sideband, struct symbolizer *symbolizer)
{
    symbolizer_free(sideband->symbolizer);
    symbolizer_share(symbolizer);
    sideband->symbolizer = symbolizer;
    sideband->inlining.symbolizer = symbolizer;
    sideband->shares_symbolizer = true;
}

void sideband_want_inlined(struct sideband *sideband)
{
    sideband->inlining = (struct inlining){sideband->catalog, sideband->symbolizer};
    inlining_declare(sideband->catalog);
}

static void remove_task(struct sideband *sideband, struct task *task)
{
    if (!--task->space->users) {
        map_remove(&sideband->processes, task->pid);
        sideband_jit_release(task->space->jit);
        vector_free(&task->space->mappings);
        free(task->space);
    }
    free(task->name);
    free(task);
}

void sideband_end_task(struct sideband *sideband, uint32_t tid)
{
    struct task *task = map_get_pointer(&sideband->tasks, tid);

    map_remove(&sideband->tasks, tid);
    if (task && task->space->users == 1)
        sideband_jit_settle(sideband, task->space->jit);
    if (task)
        remove_task(sideband, task);
}

void sideband_free_file(struct mapped_file *file)
{
    free(file->module.path);
    free(file->other_path);
    free(file->symbol);
    message_free(&file->doubt);
    free(file);
}

void sideband_free(struct sideband *sideband)
{
    map_each(slot, &sideband->tasks)
        remove_task(sideband, (struct task *)(uintptr_t)slot->value);
    vector_each(slot, &sideband->files.entries)
        sideband_free_file((struct mapped_file *)(uintptr_t)slot->value);

    map_free(&sideband->tasks);
    map_free(&sideband->processes);
    string_map_free(&sideband->files);
    string_map_free(&sideband->jit.functions);
    vector_free(&sideband->kernel.mappings);
    if (!sideband->shares_symbolizer)
        symbolizer_free(sideband->symbolizer);
    inlining_free(&sideband->inlining);
    free(sideband->kernel_anchor);
    free(sideband->cache);
}

struct task *sideband_task(struct sideband *sideband, uint32_t pid, uint32_t tid)
{
    struct task *task = map_get_pointer(&sideband->tasks, tid);
    if (LIKELY(task && task->pid == pid))
        return task;

    sideband_end_task(sideband, tid);
    struct address_space *space = map_get_pointer(&sideband->processes, pid);
    if (!space) {
        space = memory_new(struct address_space);
        space->version = ++sideband->versions;
        map_put(&sideband->processes, pid, (uintptr_t)space);
    }
    space->users++;

    task = memory_new(struct task);
    *task = (struct task){.pid = pid, .tid = tid, .space = space};
    map_put(&sideband->tasks, tid, (uintptr_t)task);
    return task;
}

/* The index of the first mapping that ends after an address. */
static size_t find_mapping(const struct address_space *space, uint64_t address)
{
    return vector_count_leading(each, &space->mappings, each->end <= address);
}

/* The version tells apart the files that have the same path and build id. */
static struct mapped_file *file_of(struct sideband *sideband, const struct module *module,
                                   uint64_t version)
{
    uint64_t *slot = string_map_at_format(&sideband->files, "%jx %s %s", (uintmax_t)version,
                                          build_id_hex(&module->build_id).text, module->path);
    struct mapped_file *file = (struct mapped_file *)(uintptr_t)*slot;

    if (!file) {
        file = memory_new(struct mapped_file);
        file->module = (struct module){text_copy(module->path), module->build_id};
        *slot = (uintptr_t)file;
    }
    file->age = 0;
    return file;
}

/* Over whatever was there. One with no file leaves a hole. */
static void put_mapping(struct sideband *sideband, struct address_space *space,
                        struct mapping mapping)
{
    if (mapping.end <= mapping.start || space->mappings.count >= MOST_MAPPINGS)
        return;

    size_t index = find_mapping(space, mapping.start);
    while (index < space->mappings.count && space->mappings.items[index].start < mapping.end) {
        struct mapping before = space->mappings.items[index];
        struct mapping after = before;
        before.end = mapping.start;
        after.start = mapping.end;
        after.offset += after.start - before.start;

        vector_remove(&space->mappings, index);
        if (after.start < after.end)
            vector_insert(&space->mappings, index, after);
        if (before.start < before.end) {
            vector_insert(&space->mappings, index, before);
            index++;
        }
    }
    if (mapping.file)
        vector_insert(&space->mappings, index, mapping);
    space->version = ++sideband->versions;
}

struct mapped_file *sideband_map(struct sideband *sideband, struct address_space *space,
                                 const struct module *module, struct mapping mapping)
{
    mapping.file = file_of(sideband, module, 0);
    mapping.file->is_kernel_module = space == &sideband->kernel;
    put_mapping(sideband, space, mapping);
    return mapping.file;
}

static uint64_t mix(uint64_t key, uint64_t number)
{
    return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) + number;
}

struct mapped_file *sideband_map_for_task(struct sideband *sideband, const struct task *task,
                                          const struct module *module,
                                          struct file_identity identity, struct mapping mapping)
{
    bool needs_identity = !module->build_id.size && sideband_is_file(module->path);
    AUTO_FREE char *view =
        sideband->header ? NULL : text_format("/proc/%u/root%s", task->pid, module->path);
    uint64_t version = needs_identity ? mix(identity.inode, identity.generation) : 0;

    /* Copying over a file keeps its inode, so a live source also notes what is there by now. */
    if (needs_identity && view) {
        uint64_t changed = file_identity_changed_at(view);
        changed = changed ? changed : file_identity_changed_at(module->path);
        version = mix(mix(version, changed), changed > identity.mapped.start);
    }

    struct mapped_file *file = mapping.file = file_of(sideband, module, version);
    if (!file->was_opened) {
        file->identity = needs_identity ? identity : (struct file_identity){0};
        file->pid = task->pid;
        text_replace(&file->other_path, text_copy(view));
    }
    put_mapping(sideband, task->space, mapping);
    sideband_jit_note_mapping(sideband, task, module->path);
    return file;
}

/* perf calls the kernel "[kernel.kallsyms]ANCHOR", and a module "[NAME]" or ".../NAME.ko.xz". */
static void take_kernel_mapping(struct sideband *sideband, const struct module *module,
                                struct mapping mapping)
{
    if (text_after(module->path, PERF_KERNEL_PATH)) {
        text_replace(&sideband->kernel_anchor, text_copy(module->path + strlen(PERF_KERNEL_PATH)));
        sideband->kernel_anchor_address = mapping.offset;
        sideband->kernel_start = mapping.start;
        sideband->kernel_end = mapping.end;
        sideband->kernel_file.module.build_id = module->build_id;
        return;
    }

    const char *name = path_base(module->path);
    if (*name != '[' && !strstr(name, ".ko"))
        return;

    name += *name == '[';
    AUTO_FREE char *path = text_format("[%.*s]", (int)strcspn(name, ".]"), name);
    sideband_map(sideband, &sideband->kernel, &(struct module){.path = path}, mapping);
}

/* The kernel makes code of its own: BPF programs, and trampolines for ftrace and kprobes. */
static void take_kernel_symbol(struct sideband *sideband, struct bytes body)
{
    struct mapping mapping = {.start = perf_word(&body), .has_bias = true};
    mapping.end = mapping.start + bytes_fixed(&body, sizeof(uint32_t));
    mapping.bias = mapping.start;
    uint64_t kind = bytes_fixed(&body, sizeof(uint16_t));
    uint64_t flags = bytes_fixed(&body, sizeof(uint16_t));
    if (body.failed || !perf_text(body))
        return;

    if (!(flags & PERF_KSYMBOL_UNREGISTER)) {
        struct module module = {.path = kind == PERF_KSYMBOL_BPF ? "[bpf]" : "[trampolines]"};
        mapping.file = file_of(sideband, &module, map_key_of_text(0, perf_text(body)));
        text_replace(&mapping.file->symbol, text_copy(perf_text(body)));
    }
    put_mapping(sideband, &sideband->kernel, mapping);
}

/* A live source's clock is CLOCK_MONOTONIC. A file's is not known, but it has its own dates. */
static struct time_range dates_of(const struct sideband *sideband, const struct perf_record *record)
{
    if (sideband->header)
        return sideband->header->recorded;

    uint64_t date = file_identity_date_of(perf_record_origin(record).time);
    return (struct time_range){date, date};
}

static void take_mapping(struct sideband *sideband, const struct perf_record *record)
{
    struct perf_mapping mapped;
    if (!perf_record_mapping(record, &mapped))
        return;

    struct module module = mapped.module;
    struct mapping mapping = {mapped.start, mapped.start + mapped.size, mapped.offset};
    struct file_identity file = {.inode = mapped.inode,
                                 .generation = mapped.generation,
                                 .mapped = dates_of(sideband, record)};
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        take_kernel_mapping(sideband, &module, mapping);
        return;
    }

    struct task *task = sideband_task(sideband, mapped.pid, mapped.tid);
    sideband->time = perf_record_time(record);
    sideband_map_for_task(sideband, task, &module, file, mapping);
}

static void take_name(struct sideband *sideband, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t ids = perf_word(&body);
    if (!perf_text(body))
        return;

    struct task *task = sideband_task(sideband, (uint32_t)ids, (uint32_t)(ids >> 32));
    text_replace(&task->name, text_copy(perf_text(body)));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        sideband_jit_settle(sideband, task->space->jit);
        sideband_jit_release(task->space->jit);
        task->space->jit = NULL;
        task->space->mappings.count = 0;
        task->space->is_complete = true;
        task->space->started = perf_record_time(record);
        task->space->version = ++sideband->versions;
    }
}

static void take_fork(struct sideband *sideband, const struct perf_record *record, uint64_t pids,
                      uint64_t tids)
{
    if ((uint32_t)tids == tids >> 32)
        return;

    const struct task *parent = map_get_pointer(&sideband->tasks, tids >> 32);
    struct task *child = sideband_task(sideband, (uint32_t)pids, (uint32_t)tids);
    if (!parent)
        return;

    /* perf makes up a fork for each process that it finds running, and then lists its mappings. */
    text_replace(&child->name, text_copy(parent->name));
    if (child->space == parent->space || record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return;

    child->space->mappings.count = 0;
    child->space->is_complete = parent->space->is_complete;
    child->space->started = perf_record_time(record);
    sideband_jit_inherit(child, parent, child->space->started);
    vector_each(mapping, &parent->space->mappings)
        vector_push(&child->space->mappings, *mapping);
    child->space->version = ++sideband->versions;
}

void sideband_take(struct sideband *sideband, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t pids = perf_word(&body);
    uint64_t tids = perf_word(&body);

    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        take_mapping(sideband, record);
    else if (record->type == PERF_RECORD_KSYMBOL)
        take_kernel_symbol(sideband, record->body);
    else if (record->type == PERF_RECORD_COMM)
        take_name(sideband, record);
    else if (record->type == PERF_RECORD_FORK && !body.failed)
        take_fork(sideband, record, pids, tids);
    else if (record->type == PERF_RECORD_EXIT && !body.failed)
        sideband_end_task(sideband, (uint32_t)tids);
}

struct mapped_address sideband_locate(struct sideband *sideband, struct address_space *space,
                                      uint64_t address)
{
    size_t index = find_mapping(space, address);

    if (index < space->mappings.count && space->mappings.items[index].start <= address) {
        struct mapping *mapping = &space->mappings.items[index];
        if (!mapping->has_bias)
            sideband_open_mapping(sideband, mapping);
        return (struct mapped_address){mapping->file, address - mapping->bias};
    }
    if (space != &sideband->kernel)
        return (struct mapped_address){NULL, address};

    sideband_open_kernel(sideband);
    return (struct mapped_address){&sideband->kernel_file, address - sideband->kernel_bias};
}

/*
 * As the code of a seccomp filter is, of which the kernel tells nobody. A BPF program that kallsyms
 * lists there now says nothing of what ran there then.
 */
static bool is_outside_kernel(const struct sideband *sideband, struct mapped_address place,
                              uint64_t address)
{
    if (place.file != &sideband->kernel_file || sideband->kernel_start >= sideband->kernel_end ||
        (address >= sideband->kernel_start && address < sideband->kernel_end))
        return false;

    const struct image *image = place.file->image;
    const struct symbol *symbol = image ? symbol_table_find(&image->symbols, place.address) : NULL;
    return !symbol || text_after(symbol->name, "bpf_");
}

void sideband_name_anew(struct sideband *sideband, struct address_space *space, uint64_t address,
                        struct named_address *named)
{
    struct mapped_address place = sideband_locate(sideband, space, address);
    *named = (struct named_address){address, space->version, .offset = NO_OFFSET};
    named->is_mapped = place.file;
    if (!place.file || is_outside_kernel(sideband, place, address)) {
        named->function = symbolizer_label(sideband->symbolizer, "[unmapped]");
        return;
    }

    /* Such a name holds only for the moment, and no space has the version 0. */
    if (space->jit && !(place.file->image && place.file->image->elf) &&
        sideband_jit_is_anonymous(place.file->module.path)) {
        named->version = 0;
        if (sideband_jit_name(sideband, space->jit, place.file, named))
            return;
    }

    named->function = place.file->symbol ? sideband_function_of_symbol(sideband, place.file)
                                         : symbolizer_function(sideband->symbolizer, place.file->id,
                                                               place.address);
    const struct function *function = &sideband->catalog->functions.items[named->function];
    if (function->module != NO_MODULE)
        named->offset = (uint32_t)MIN(place.address - function->address, NO_OFFSET);
    if (space != &sideband->kernel && place.file->image)
        named->is_root = thread_root_is_at(place.file->image, place.address);
}
