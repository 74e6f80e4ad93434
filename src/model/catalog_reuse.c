#include "model/catalog_reuse.h"

#include "model/recording.h"

void catalog_end_track(struct catalog *catalog, uint32_t track)
{
    if (catalog->tracks.items[track].life == TRACK_IN_USE)
        catalog->tracks.items[track].life = TRACK_ENDED;
}

void catalog_keep_track(struct catalog *catalog, uint32_t track)
{
    catalog->tracks.items[track].life = TRACK_IN_USE;
}

static void retire_thread(struct catalog *catalog, uint32_t id)
{
    struct thread *thread = &catalog->threads.items[id];

    if (map_get(&catalog->threads_by_tid, thread->tid) == 1 + (uint64_t)id)
        map_remove(&catalog->threads_by_tid, thread->tid);
    free(thread->name);
    *thread = (struct thread){0};
    vector_push(&catalog->retired_threads, id);
}

void catalog_retire_tracks(struct catalog *catalog)
{
    AUTO_FREE struct map orphans = {0};

    for (uint32_t id = 0; id < catalog->tracks.count; id++) {
        struct track *track = &catalog->tracks.items[id];
        if (track->life == TRACK_ENDED) {
            track->life = TRACK_LONG_ENDED;
        } else if (track->life == TRACK_LONG_ENDED) {
            track->life = TRACK_RETIRED;
            vector_push(&catalog->retired_tracks, id);
            map_put(&orphans, track->thread, true);
        }
    }

    vector_each(track, &catalog->tracks) {
        if (track->life != TRACK_RETIRED)
            map_remove(&orphans, track->thread);
    }
    map_each(orphan, &orphans)
        retire_thread(catalog, (uint32_t)orphan->key);
}

void catalog_retire_function(struct catalog *catalog, uint32_t function)
{
    struct function *entry = &catalog->functions.items[function];

    free(entry->name);
    free(entry->file);
    *entry = (struct function){.module = NO_MODULE};
    vector_push(&catalog->retired_functions, function);
}

/* A module's path may have had a remark added since, as in "/bin/app (replaced)". */
bool catalog_warning_is_about(const struct message *warning, const char *path)
{
    const struct field *field = message_field(warning, "path");
    const char *rest = field && path ? text_after(path, field->text) : NULL;

    return rest && (!*rest || *rest == ' ');
}

void catalog_retire_module(struct catalog *catalog, uint32_t module)
{
    message_list *warnings = &diagnostics_of(catalog)->warnings;
    AUTO_FREE char *path = catalog->modules.items[module].path;

    catalog->modules.items[module] = (struct module){0};
    vector_push(&catalog->retired_modules, module);

    for (size_t i = warnings->count; i-- > 0;) {
        bool goes = catalog_warning_is_about(&warnings->items[i], path);
        for (size_t other = 0; goes && other < catalog->modules.count; other++)
            goes =
                !catalog_warning_is_about(&warnings->items[i], catalog->modules.items[other].path);
        if (goes) {
            message_free(&warnings->items[i]);
            vector_remove(warnings, i);
        }
    }
}
