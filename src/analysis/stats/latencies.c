#include "analysis/stats/latencies.h"

/* Calls with results make none themselves, so the last push is all of the stack that matters. */
struct open_leaf {
    bool is_open;
    bool is_call;
    uint32_t function;
    uint64_t time; /* of the last event */
    uint64_t duration;
    uint64_t probes;
};

static uint64_t key_of(uint32_t thread, uint32_t function)
{
    return (uint64_t)thread << 32 | function;
}

static struct latency *reach(struct latency_table *table, uint32_t thread, uint32_t function)
{
    size_t index = map_index(&table->indexes, key_of(thread, function), &table->entries,
                             (struct latency_entry){thread, function});

    return &table->entries.items[index].latency;
}

struct latency *latencies_reach(struct latencies *latencies, uint32_t thread, uint32_t function)
{
    return reach(&latencies->threads, thread, function);
}

static void take_summary(struct latencies *latencies, uint32_t thread, uint32_t function,
                         const struct detail *detail, double cost)
{
    if (!detail_value(detail, SUMMARY_CALLS))
        return;
    if (detail->type != DETAIL_LATENCIES) {
        latencies->lacks_details |= catalog_is_syscall(latencies->catalog, function);
        return;
    }

    struct latency *latency = reach(&latencies->threads, thread, function);
    latency_add_summary(latency, detail);
    latency->overhead += (double)detail_value(detail, SUMMARY_PROBES) * cost;
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct latencies *latencies = CONTAINER_OF(sink, struct latencies, sink);
    struct open_leaf *leaf = vector_reach(&latencies->leaves, batch->track);
    const struct track *track = &latencies->catalog->tracks.items[batch->track];
    double cost = latencies->is_raw ? 0 : (double)track->probe_cost / COST_SCALE;
    (void)error;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *detail = event_detail(batch, event);

        leaf->duration += event->kind == EVENT_SKIP ? 0 : event->time - leaf->time;
        leaf->time = event->time;
        leaf->probes += event_probes(event);
        if (event_pushes(event->kind)) {
            *leaf = (struct open_leaf){true, event->kind == EVENT_ENTER, event->id, event->time};
        } else if (event->kind == EVENT_SUMMARY && leaf->is_open) {
            take_summary(latencies, track->thread, leaf->function, detail, cost);
        } else if (event_pops(event->kind)) {
            if (leaf->is_open && leaf->is_call && detail_as(detail, DETAIL_RESULT)) {
                struct latency *latency = reach(&latencies->threads, track->thread, leaf->function);
                latency_add_call(latency, detail, leaf->duration);
                latency->overhead += event->kind == EVENT_LEAVE ? (double)leaf->probes * cost : 0;
            }
            leaf->is_open = false;
        }
    }
    return true;
}

void latencies_start(struct latencies *latencies, const struct catalog *catalog, bool is_raw)
{
    *latencies = (struct latencies){{.take = take_batch}, catalog, is_raw};
}

static void free_table(struct latency_table *table)
{
    vector_each(entry, &table->entries)
        latency_free(&entry->latency);
    vector_free(&table->entries);
    map_free(&table->indexes);
}

void latencies_add_up(struct latencies *latencies, enum grouping grouping)
{
    free_table(&latencies->whole);
    free_table(&latencies->processes);
    vector_each(entry, &latencies->threads.entries) {
        latency_merge(reach(&latencies->whole, 0, entry->function), &entry->latency);
        if (grouping != GROUP_PROCESS)
            continue;

        uint64_t pid = latencies->catalog->threads.items[entry->thread].pid;
        if (!map_get(&latencies->first_threads, pid))
            map_put(&latencies->first_threads, pid, 1 + (uint64_t)entry->thread);
        uint32_t first = (uint32_t)map_get(&latencies->first_threads, pid) - 1;
        latency_merge(reach(&latencies->processes, first, entry->function), &entry->latency);
    }
}

const struct latency *latencies_find(const struct latencies *latencies, enum grouping grouping,
                                     uint32_t thread, uint32_t function)
{
    const struct latency_table *table = &latencies->threads;
    if (!table->entries.count)
        return NULL;

    if (grouping == GROUP_NOTHING) {
        table = &latencies->whole;
        thread = 0;
    } else if (grouping == GROUP_PROCESS) {
        uint64_t pid = latencies->catalog->threads.items[thread].pid;
        table = &latencies->processes;
        thread = (uint32_t)map_get(&latencies->first_threads, pid) - 1;
    }

    uint64_t index = map_get(&table->indexes, key_of(thread, function));
    return index ? &table->entries.items[index - 1].latency : NULL;
}

bool latencies_lack_threads(const struct catalog *catalog, const struct track_type *type)
{
    return (type->capabilities & HAS_RESULTS) && catalog->threads.count &&
           !catalog->threads.items[0].tid;
}

void latencies_free(struct latencies *latencies)
{
    vector_free(&latencies->leaves);
    free_table(&latencies->threads);
    free_table(&latencies->processes);
    free_table(&latencies->whole);
    map_free(&latencies->first_threads);
}
