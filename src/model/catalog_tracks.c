/* The catalog's threads, tracks and types of track. */
#include "model/catalog.h"

#include <inttypes.h>

static void copy_type(struct track_type *copy, struct track_type type)
{
    type.id = copy->id;
    type.source = text_copy(type.source);
    type.event = text_copy(type.event);
    free(copy->source);
    free(copy->event);
    *copy = type;
}

struct track_type *catalog_add_type(struct catalog *catalog, struct track_type type)
{
    struct track_type *copy = memory_new(struct track_type);
    copy_type(copy, type);

    pthread_mutex_lock(&catalog->lock);
    copy->id = (uint32_t)vector_push(&catalog->types, copy);
    pthread_mutex_unlock(&catalog->lock);
    return copy;
}

struct track_type *catalog_reach_type(struct catalog *catalog, uint32_t id)
{
    while (catalog->types.count <= id)
        catalog_add_type(catalog, track_type_timed(TRACK_CALLS, "unknown", UNIT_NANOSECONDS,
                                                   HAS_STACKS | HAS_TIMELINE));
    return catalog->types.items[id];
}

void catalog_set_type(struct catalog *catalog, uint32_t id, struct track_type type)
{
    copy_type(catalog_reach_type(catalog, id), type);
}

struct track_type *catalog_find_type(const struct catalog *catalog, enum track_kind kind)
{
    struct track_type *left_out = NULL;

    vector_each(type, &catalog->types) {
        if ((*type)->kind == kind && !((*type)->capabilities & IS_LEFT_OUT))
            return *type;
        if ((*type)->kind == kind && !left_out)
            left_out = *type;
    }
    return left_out;
}

uint32_t catalog_find_track(const struct catalog *catalog, const struct track_type *type)
{
    vector_each(track, &catalog->tracks) {
        if (track->type == type)
            return (uint32_t)(track - catalog->tracks.items);
    }
    return NO_TRACK;
}

uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
    struct thread copy = {thread->pid, thread->tid, text_copy(thread->name), .file = thread->file};

    pthread_mutex_lock(&catalog->lock);
    size_t id = catalog_place(&catalog->threads, &catalog->retired_threads, copy);
    pthread_mutex_unlock(&catalog->lock);
    return (uint32_t)id;
}

/* Of several with the same ids, the one with the same name wins, and then the one at `id`. */
uint32_t catalog_find_thread(const struct catalog *catalog, const struct catalog *other,
                             uint32_t id)
{
    const struct thread *wanted = &other->threads.items[id];
    uint32_t found = NO_THREAD;

    for (size_t step = 0; step < catalog->threads.count; step++) {
        uint32_t index = (uint32_t)((id + step) % catalog->threads.count);
        const struct thread *thread = &catalog->threads.items[index];
        if (thread->file != wanted->file || thread->pid != wanted->pid ||
            thread->tid != wanted->tid)
            continue;

        if (strcmp(thread->name ? thread->name : "", wanted->name ? wanted->name : "") == 0)
            return index;
        found = MIN(found, index);
    }
    return found;
}

/* Returns 1 + the latest thread with this id, if it has no track of this type's kind yet; or 0. */
static uint32_t claim_thread(struct catalog *catalog, const struct track_type *type,
                             const struct thread *wanted)
{
    pthread_mutex_lock(&catalog->lock);
    uint32_t found = (uint32_t)map_get(&catalog->threads_by_tid, wanted->tid);
    struct thread *thread = found ? &catalog->threads.items[found - 1] : NULL;

    if (!thread || thread->kinds & TRACK_BIT(type->kind))
        found = 0;
    else if (!type->id)
        thread->pid = wanted->pid; /* in a namespace, sources may differ; phases use the first's */
    pthread_mutex_unlock(&catalog->lock);
    return found;
}

uint32_t catalog_add_track(struct catalog *catalog, struct track track, const struct thread *thread)
{
    uint32_t claimed = thread ? claim_thread(catalog, track.type, thread) : 0;
    if (thread)
        track.thread = claimed ? claimed - 1 : catalog_add_thread(catalog, thread);

    pthread_mutex_lock(&catalog->lock);
    if (thread && catalog->types.count > 1)
        map_put(&catalog->threads_by_tid, thread->tid, 1 + (uint64_t)track.thread);
    catalog->threads.items[track.thread].kinds |= TRACK_BIT(track.type->kind);

    uint32_t id = (uint32_t)catalog_place(&catalog->tracks, &catalog->retired_tracks, track);
    vector_push(&catalog->track_changes, id);
    pthread_mutex_unlock(&catalog->lock);
    return id;
}

void catalog_reach_track(struct catalog *catalog, uint32_t id)
{
    while (catalog->tracks.count <= id) {
        uint32_t thread = (uint32_t)catalog->tracks.count;

        vector_reach(&catalog->threads, thread);
        catalog_add_track(catalog, (struct track){catalog_reach_type(catalog, 0), thread}, NULL);
    }
}

void catalog_set_track(struct catalog *catalog, uint32_t id, struct track track)
{
    vector_reach(&catalog->threads, track.thread);
    if (id)
        catalog_reach_track(catalog, id - 1);

    if (id < catalog->tracks.count)
        catalog->tracks.items[id] = track;
    else
        catalog_add_track(catalog, track, NULL);
}

void catalog_name_thread(struct catalog *catalog, uint32_t track, const char *name)
{
    pthread_mutex_lock(&catalog->lock);
    char **current = &catalog->threads.items[catalog->tracks.items[track].thread].name;
    if (*name && (!*current || strcmp(*current, name) != 0)) {
        text_replace(current, text_copy(name));
        vector_push(&catalog->track_changes, track);
    }
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_set_track_type(struct catalog *catalog, uint32_t track, struct track_type *type)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->tracks.items[track].type = type;
    vector_push(&catalog->track_changes, track);
    pthread_mutex_unlock(&catalog->lock);
}

void catalog_set_probe_cost(struct catalog *catalog, uint32_t track, uint32_t cost)
{
    pthread_mutex_lock(&catalog->lock);
    catalog->tracks.items[track].probe_cost = cost;
    vector_push(&catalog->track_changes, track);
    pthread_mutex_unlock(&catalog->lock);
}

char *catalog_thread_label(const struct catalog *catalog, uint32_t thread, bool as_process)
{
    const struct thread *entry = &catalog->threads.items[thread];
    char *label = as_process ? text_format("process %" PRIu64, entry->pid)
                             : text_format("thread %" PRIu64, entry->tid);

    if (entry->name)
        text_replace(&label, text_format("%s (%s)", label, entry->name));
    return label;
}
