#include "capture/samples/code_lists.h"

#include "symbols/unwind_table.h"

/* The first row sends every address to the recorder. It stands in for a table that found no room.
 */
#define TABLE_OF_COPIES 1

struct listed_process {
    uint32_t version;
    uint32_t exec_id;
    uint64_t space_version; /* these two, when it was listed */
    size_t opened;

    uint32_t stale_version; /* that list and earlier ones are wrong in `stale` */
    struct code_span stale;
};

typedef VECTOR(struct listed_range) listed_range_list;

/* Returns the first of so many free rows, or 0 if there is no room. */
static uint32_t take_rows(struct code_lists *lists, size_t count)
{
    for (size_t i = 0; i < lists->holes.count; i++) {
        struct row_range hole = lists->holes.items[i];
        if (hole.count < count)
            continue;

        lists->holes.items[i] =
            (struct row_range){hole.first + (uint32_t)count, hole.count - (uint32_t)count};
        if (hole.count == count)
            vector_remove(&lists->holes, i);
        return hole.first;
    }
    if (count > MOST_ROWS - lists->used_rows)
        return 0;

    lists->used_rows += (uint32_t)count;
    return lists->used_rows - (uint32_t)count;
}

void code_lists_forget_image(struct code_lists *lists, const struct image *image)
{
    uint64_t place = map_get(&lists->tables, (uintptr_t)image);
    struct row_range freed = {(uint32_t)(place >> 32), (uint32_t)place};

    map_remove(&lists->tables, (uintptr_t)image);
    if (!freed.first || !freed.count)
        return;

    size_t index = vector_count_leading(hole, &lists->holes, hole->first < freed.first);
    vector_insert(&lists->holes, index, freed);
    for (size_t i = MIN(index + 1, lists->holes.count - 1); i >= MAX(index, 1); i--) {
        struct row_range *before = &lists->holes.items[i - 1];
        if (before->first + before->count == before[1].first) {
            before->count += before[1].count;
            vector_remove(&lists->holes, i);
        }
    }
}

/* The first row in the high half, and the count in the low. */
static uint64_t table_of(struct code_lists *lists, const struct image *image)
{
    uint64_t place = map_get(&lists->tables, (uintptr_t)image);
    if (place)
        return place;

    struct unwind_row *rows = bpf_watcher_memory(lists->watcher).rows;
    if (!lists->used_rows)
        rows[lists->used_rows++] = (struct unwind_row){0, {BASE_COMPLEX}};

    AUTO_FREE unwind_table table = unwind_table_of_image(image);
    uint32_t first = take_rows(lists, table.count);
    place = first ? (uint64_t)first << 32 | table.count : TABLE_OF_COPIES;
    if (first)
        memcpy(rows + first, table.items, table.count * sizeof(*table.items));
    map_put(&lists->tables, (uintptr_t)image, place);
    return place;
}

static bool has_tables(const struct mapping *mapping)
{
    return mapping->file->image && mapping->file->image->elf;
}

/* A compiler at run time maps its code in many pieces, so neighbours with no tables are joined. */
static listed_range_list list_ranges(struct code_lists *lists, const struct address_space *space)
{
    listed_range_list ranges = {0};

    vector_each(mapping, &space->mappings) {
        if (!mapping->has_bias || ranges.count == MOST_RANGES_OF_PROCESS)
            continue;

        uint64_t table = has_tables(mapping) ? table_of(lists, mapping->file->image) : 0;
        struct listed_range *last = ranges.count ? vector_last(&ranges) : NULL;
        if (!table && last && !last->row_count && last->end == mapping->start)
            last->end = mapping->end;
        else
            vector_push(&ranges, (struct listed_range){mapping->start, mapping->end, mapping->bias,
                                                       (uint32_t)(table >> 32), (uint32_t)table});
    }
    return ranges;
}

static struct listed_process *process_of(struct code_lists *lists, uint32_t pid)
{
    struct listed_process *process = map_get_pointer(&lists->processes, pid);

    if (!process) {
        process = memory_new(struct listed_process);
        map_put(&lists->processes, pid, (uintptr_t)process);
    }
    return process;
}

void code_lists_update(struct code_lists *lists, const struct task *task, uint32_t exec_id)
{
    struct listed_process *process = process_of(lists, task->pid);
    size_t opened = 0;

    vector_each(mapping, &task->space->mappings)
        opened += mapping->has_bias;
    if (process->version >= lists->oldest_version && process->exec_id == exec_id &&
        process->space_version == task->space->version && process->opened == opened)
        return;

    AUTO_FREE listed_range_list ranges = list_ranges(lists, task->space);
    process->version = ++lists->version;
    process->exec_id = exec_id;
    process->space_version = task->space->version;
    process->opened = opened;
    if (ranges.count > MOST_CODE_RANGES - lists->used_ranges) {
        lists->used_ranges = 0;
        lists->oldest_version = process->version;
    }

    struct code_list list = {process->version, exec_id, lists->used_ranges, (uint32_t)ranges.count};
    vector_each(range, &ranges) {
        range->version = list.version;
        bpf_watcher_memory(lists->watcher).ranges[lists->used_ranges++] = *range;
    }
    bpf_watcher_set_list(lists->watcher, task->pid, list, lists->lists_anyone);
}

/* Only a library that was unloaded leaves such a place to other code. */
static bool replaces_tables(const struct address_space *space, const struct perf_mapping *mapped)
{
    size_t first = vector_count_leading(each, &space->mappings, each->end <= mapped->start);

    for (size_t i = first; i < space->mappings.count; i++) {
        const struct mapping *old = &space->mappings.items[i];
        if (old->start >= mapped->start + mapped->size)
            break;

        bool is_same =
            strcmp(old->file->module.path, mapped->module.path) == 0 &&
            build_id_equal(&old->file->module.build_id, &mapped->module.build_id) &&
            (!has_tables(old) || old->start - old->offset == mapped->start - mapped->offset);
        if (old->has_bias && !is_same)
            return true;
    }
    return false;
}

static void take_mapping(struct code_lists *lists, const struct perf_record *record)
{
    struct perf_mapping mapped;
    if (!perf_record_mapping(record, &mapped))
        return;

    const struct address_space *space = map_get_pointer(&lists->sideband->processes, mapped.pid);
    if (!space || !replaces_tables(space, &mapped))
        return;

    struct listed_process *process = process_of(lists, mapped.pid);
    struct code_span *stale = &process->stale;
    stale->start = stale->end ? MIN(stale->start, mapped.start) : mapped.start;
    stale->end = MAX(stale->end, mapped.start + mapped.size);
    process->stale_version = lists->version;
    process->space_version = 0;
    bpf_watcher_set_list(lists->watcher, mapped.pid, (struct code_list){0}, false);
}

static void forget(struct code_lists *lists, uint32_t pid)
{
    free(map_get_pointer(&lists->processes, pid));
    map_remove(&lists->processes, pid);
}

void code_lists_forget_ended(struct code_lists *lists)
{
    AUTO_FREE id_list ended = {0};

    map_each(process, &lists->processes) {
        if (!map_get(&lists->sideband->processes, process->key))
            vector_push(&ended, (uint32_t)process->key);
    }
    vector_each(pid, &ended)
        forget(lists, *pid);
}

void code_lists_take(struct code_lists *lists, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t pids = perf_word(&body);
    uint32_t pid = (uint32_t)pids;

    if (record->type == PERF_RECORD_MMAP2) {
        take_mapping(lists, record);
    } else if (record->type == PERF_RECORD_FORK && pid != pids >> 32) {
        const struct listed_process *parent = map_get_pointer(&lists->processes, pids >> 32);
        forget(lists, pid);
        if (parent)
            *process_of(lists, pid) = *parent;
    } else if (record->type == PERF_RECORD_EXIT) {
        const struct address_space *space = map_get_pointer(&lists->sideband->processes, pid);
        if (!space || space->users == 1)
            forget(lists, pid);
    }
}

struct code_span code_lists_stale(const struct code_lists *lists, uint32_t pid, uint32_t version)
{
    const struct listed_process *process = map_get_pointer(&lists->processes, pid);

    return process && version && version <= process->stale_version ? process->stale
                                                                   : (struct code_span){0};
}

void code_lists_free(struct code_lists *lists)
{
    map_free(&lists->tables);
    vector_free(&lists->holes);
    map_free_with_values(&lists->processes);
}
