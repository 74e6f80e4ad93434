#include "capture/coverage.h"

#include "capture/procfs.h"
#include "model/catalog.h"

struct coverage_change {
    uint64_t time;
    uint64_t connected;
    bool is_paused;
};

typedef VECTOR(struct coverage_change) change_list;

static size_t count_until(const change_list *changes, uint64_t time)
{
    return vector_count_leading(change, changes, change->time <= time);
}

static void add_change(struct coverage *coverage, change_list *changes,
                       struct coverage_change change)
{
    size_t past = count_until(changes, coverage->asked_until);
    if (past > 1)
        vector_drop_leading(changes, past - 1);

    if (changes->count)
        change.time = MAX(change.time, vector_last(changes)->time);
    vector_push(changes, change);
    coverage->resumes += !change.is_paused;
}

void coverage_begin(struct coverage *coverage, uint64_t pid, uint64_t time, bool is_paused)
{
    change_list *changes = map_get_pointer(&coverage->processes, pid);

    if (!changes) {
        changes = memory_new(change_list);
        map_put(&coverage->processes, pid, (uintptr_t)changes);
    }
    add_change(coverage, changes, (struct coverage_change){time, time, is_paused});
}

void coverage_switch(struct coverage *coverage, uint64_t pid, uint64_t time, bool pauses)
{
    change_list *changes = map_get_pointer(&coverage->processes, pid);

    if (changes && vector_last(changes)->is_paused != pauses)
        add_change(coverage, changes,
                   (struct coverage_change){time, vector_last(changes)->connected, pauses});
}

enum coverage_state coverage_at(struct coverage *coverage, uint64_t pid, uint64_t started,
                                uint64_t time)
{
    const change_list *changes = map_get_pointer(&coverage->processes, pid);
    size_t past = changes ? count_until(changes, time) : 0;

    coverage->asked_until = time;
    if (!past || changes->items[past - 1].connected < started)
        return COVERAGE_UNPROBED;
    return changes->items[past - 1].is_paused ? COVERAGE_PAUSED : COVERAGE_RECORDED;
}

/* In a namespace, a process's id is not the system's, so then only its threads can vouch for it. */
void coverage_forget_ended(struct coverage *coverage, const struct catalog *catalog)
{
    AUTO_FREE struct map ended = procfs_find_ended(&coverage->processes);

    vector_each(thread, &catalog->threads)
        map_remove(&ended, thread->pid);
    map_each(process, &ended) {
        change_list *changes = map_get_pointer(&coverage->processes, process->key);
        map_remove(&coverage->processes, process->key);
        vector_free(changes);
        free(changes);
    }
}

void coverage_free(struct coverage *coverage)
{
    map_each(process, &coverage->processes)
        vector_free((change_list *)(uintptr_t)process->value);
    map_free_with_values(&coverage->processes);
}
