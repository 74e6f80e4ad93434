#include "capture/syscalls/totals.h"

#include "model/event.h"

/* A process or a thread. It enters the catalog with its first call. */
struct cell_owner {
    uint32_t pid;
    uint32_t track;
    bool has_ended;
    char name[TASK_NAME_SIZE];
};

static struct cell_owner *owner_of(struct totals *totals, uint32_t id)
{
    struct cell_owner *owner = map_get_pointer(&totals->owners, id);

    if (!owner) {
        owner = memory_new(struct cell_owner);
        *owner = (struct cell_owner){.pid = id, .track = NO_TRACK};
        map_put(&totals->owners, id, (uintptr_t)owner);
    }
    return owner;
}

static void take_record(void *context, const struct record *record)
{
    struct totals *totals = context;
    uint32_t id = totals->is_per_thread ? record->ids.tid : record->ids.pid;

    if (record->type == RECORD_NAME && id == record->ids.tid) {
        struct cell_owner *owner = owner_of(totals, id);
        owner->pid = record->ids.pid;
        owner->has_ended = false;
        memcpy(owner->name, record->name, sizeof(owner->name));
        if (owner->track != NO_TRACK)
            catalog_name_thread(totals->names->catalog, owner->track, owner->name);
    } else if (record->type == RECORD_PROCESS_END ||
               (record->type == RECORD_THREAD_END && totals->is_per_thread)) {
        owner_of(totals, id)->has_ended = true;
        vector_push(&totals->ended, id);
    }
}

bool totals_listen(struct totals *totals)
{
    return bpf_tracer_take_records(totals->names->tracer, take_record, totals);
}

/* A process's totals are of no one thread, which a tid of 0 says. */
static uint32_t track_of(struct totals *totals, uint32_t id)
{
    struct cell_owner *owner = owner_of(totals, id);
    if (owner->track != NO_TRACK)
        return owner->track;

    if (id == OWNER_OTHERS)
        diagnostics_warn(diagnostics_of(totals->names->catalog), "task-limit",
                         "there were too many tasks to keep apart: some calls are under [others]");
    owner->track =
        syscall_catalog_add_track(totals->names, owner->pid, totals->is_per_thread ? id : 0,
                                  id == OWNER_OTHERS ? "[others]" : owner->name);
    return owner->track;
}

/* Owners stay together, and cells that differ only in their CPU are equal. */
static int compare_cells(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct latency_cell, key.cpu));
}

static void merge_cell(struct latency_cell *into, const struct latency_cell *cell)
{
    into->sum += cell->sum;
    into->squares_low += cell->squares_low;
    into->squares_high += cell->squares_high + (into->squares_low < cell->squares_low);
    into->min = MIN(into->min, cell->min);
    into->max = MAX(into->max, cell->max);
    for (size_t i = 0; i < CELL_BUCKETS; i++)
        into->counts[i] += cell->counts[i];
}

static void merge_processors(latency_cell_list *cells)
{
    size_t kept = 0;

    vector_sort(cells, compare_cells);
    vector_each(cell, cells) {
        if (kept && compare_cells(&cells->items[kept - 1], cell) == 0)
            merge_cell(&cells->items[kept - 1], cell);
        else
            cells->items[kept++] = *cell;
    }
    cells->count = kept;
}

/* A summary for each band, so that --min-time can tell the short calls from the long. */
static void put_cell(struct syscall_catalog *names, const struct latency_cell *cell, uint64_t time)
{
    uint64_t cost = (uint64_t)(bpf_tracer_cost(names->tracer).inside + 0.5);
    uint64_t calls = cell_calls(cell);
    uint64_t timed = cell->key.outcome == OUTCOME_RETURNED ? calls : 0;
    uint32_t first = bucket_of(cell->min);
    size_t width = timed ? bucket_of(cell->max) - first + 1 : 0;
    uint64_t values[LATENCY_COUNTS + CELL_BUCKETS] = {
        [SUMMARY_CALLS] = calls,
        [SUMMARY_SELF] = cell->sum,
        [SUMMARY_PROBES] = timed,
        [SUMMARY_TIMED] = timed,
        [SUMMARY_MIN] = cell->min - MIN(cost, cell->min),
        [SUMMARY_MAX] = cell->max - MIN(cost, cell->max),
        [LATENCY_OUTCOME] = cell->key.outcome,
        [LATENCY_ERROR] = cell->key.error,
        [LATENCY_MIN] = cell->min,
        [LATENCY_MAX] = cell->max,
        [LATENCY_SQUARES_LOW] = cell->squares_low,
        [LATENCY_SQUARES_HIGH] = cell->squares_high,
        [LATENCY_FIRST_BUCKET] = first,
    };
    if (!calls)
        return;

    memcpy(&values[LATENCY_COUNTS], &cell->counts[first % CELL_BUCKETS], width * sizeof(*values));
    batcher_add(names->output, EVENT_PUSH, syscall_catalog_function(names, cell->key.call), time);
    batcher_add_detailed(names->output, EVENT_SUMMARY, 0, time,
                         &(struct detail){DETAIL_LATENCIES, values, LATENCY_COUNTS + width});
    batcher_add(names->output, EVENT_POP, 0, time);
}

static bool put_cells(struct totals *totals, struct sink *sink, struct error *error)
{
    struct syscall_catalog *names = totals->names;
    const latency_cell_list *cells = &totals->cells;
    uint64_t time = bpf_tracer_now(names->tracer) - totals->origin;

    for (size_t i = 0; i < cells->count;) {
        uint32_t owner = cells->items[i].key.owner;
        batcher_begin(names->output, sink, track_of(totals, owner), 0);
        for (; i < cells->count && cells->items[i].key.owner == owner; i++)
            put_cell(names, &cells->items[i], time);
        if (!batcher_finish(names->output, false, error))
            return false;
    }
    return true;
}

/* Its id may have passed to another since. */
static bool retire(struct totals *totals, uint32_t id, struct sink *sink, struct error *error)
{
    struct cell_owner *owner = map_get_pointer(&totals->owners, id);
    if (!owner || !owner->has_ended)
        return true;

    struct batch last = {.track = owner->track, .ends_track = true};
    map_remove(&totals->owners, id);
    free(owner);
    return last.track == NO_TRACK || sink->take(sink, &last, error);
}

bool totals_deliver(struct totals *totals, bool is_last, struct sink *sink, struct error *error)
{
    /* Only those that had ended before the cells were taken have no more to come. */
    id_list ended = totals->ended;
    totals->ended = (id_list){0};
    totals->cells.count = 0;
    bpf_tracer_take_cells(totals->names->tracer, is_last, &totals->cells);

    while (totals_listen(totals))
        continue;
    merge_processors(&totals->cells);
    bool ok = put_cells(totals, sink, error);
    vector_each(id, &ended)
        ok = ok && retire(totals, *id, sink, error);
    vector_free(&ended);
    return ok;
}

void totals_free(struct totals *totals)
{
    map_free_with_values(&totals->owners);
    vector_free(&totals->ended);
    vector_free(&totals->cells);
}
