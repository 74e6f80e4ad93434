#include "capture/rotation/rotation.h"

#include "capture/long_calls.h"
#include "capture/rotation/period_notes.h"
#include "capture/rotation/renumbering.h"
#include "model/catalog_reuse.h"
#include "model/time_span.h"
#include "os/files.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define SHORTEST_PERIOD (10 * MILLISECOND)
#define UNFINISHED_SUFFIX ".part"

/* What is forgotten has been unused for at least so long, however short the periods are. */
#define SWEEP_INTERVAL SECOND

struct rotation {
    struct rotation_plan plan;
    struct destination *destination;
    struct destination_plan destination_plan; /* as the user gave it */
    char *name;
    char *unfinished_name;
    uint64_t stamp; /* the time in that name, in milliseconds since 1970 */
    uint64_t next_sweep;

    struct catalog *live;
    struct catalog *period;
    struct long_calls *long_calls; /* or null; it has to see calls whole */
    struct renumbering *renumbering;
    struct period_notes notes;
};

bool rotation_check(const struct rotation_plan *plan, const struct destination_plan *destination,
                    const struct source *source, struct error *error)
{
    const char *base = path_base(destination->path);
    struct stat status;
    if (!plan->period)
        return true;

    if (plan->period < SHORTEST_PERIOD)
        return error_set(error, ERROR_USAGE, "--every must be at least 10ms");
    if (!source->top_example) {
        error_set(error, ERROR_USAGE,
                  "--every does not work with %s: its trace is decoded only when it is read, and "
                  "one period of it could not be decoded without the earlier ones",
                  source->name);
        return error_advise(error, "use --ring, and save it with `sonde control FILE snapshot`");
    }
    if (destination->ring_size || destination->max_size) {
        error_set(error, ERROR_USAGE, "--every keeps every event, so it does not go with --%s",
                  destination->ring_size ? "ring" : "max-size");
        return error_advise(error, "limit the number of files with --keep, or their size with "
                                   "--summary");
    }
    if (!*base || strcmp(destination->path, "-") == 0 ||
        (stat(destination->path, &status) == 0 && !S_ISREG(status.st_mode))) {
        error_set(error, ERROR_USAGE,
                  "--every names its files after -o, and %s is not a file's name",
                  destination->path);
        return error_advise(error, "give one, as in: -o profiles/app.sonde");
    }
    return true;
}

struct rotation *rotation_create(const struct rotation_plan *plan, struct destination *destination,
                                 const struct destination_plan *destination_plan)
{
    struct rotation *rotation = memory_new(struct rotation);

    rotation->plan = *plan;
    rotation->destination = destination;
    rotation->destination_plan = *destination_plan;
    return rotation;
}

/* profile.sonde gives profile.20250131T120000.250Z.sonde. The names sort in the periods' order. */
static void choose_name(struct rotation *rotation)
{
    const char *path = rotation->destination_plan.path;
    int stem = (int)path_stem_length(path);
    struct stat status;
    struct tm parts;
    char date[32];

    do {
        rotation->stamp = MAX(time_of_day() / MILLISECOND, rotation->stamp + 1);
        gmtime_r(&(time_t){(time_t)(rotation->stamp / 1000)}, &parts);
        strftime(date, sizeof(date), "%Y%m%dT%H%M%S", &parts);
        text_replace(&rotation->name, text_format("%.*s.%s.%03uZ%s", stem, path, date,
                                                  (unsigned)(rotation->stamp % 1000), path + stem));
        text_replace(&rotation->unfinished_name,
                     text_format("%s" UNFINISHED_SUFFIX, rotation->name));
    } while (lstat(rotation->name, &status) == 0 || lstat(rotation->unfinished_name, &status) == 0);
}

bool rotation_open(struct rotation *rotation, struct error *error)
{
    struct destination_plan plan = rotation->destination_plan;

    choose_name(rotation);
    plan.path = rotation->unfinished_name;
    plan.min_time = 0;
    return destination_open(rotation->destination, &plan, error);
}

static bool begin_period(struct rotation *rotation, struct error *error)
{
    struct catalog *last = rotation->period;

    rotation->period = renumbering_begin_period(rotation->renumbering);
    catalog_free(last);
    period_notes_sync(&rotation->notes, rotation->live, rotation->period);

    bool ok = destination_begin(rotation->destination, rotation->period, error);
    renumbering_send_to(rotation->renumbering, rotation->destination->sink);
    return ok;
}

bool rotation_begin(struct rotation *rotation, struct catalog *live, struct error *error)
{
    const struct destination_plan *plan = &rotation->destination_plan;
    if (!destination_check_source(plan, live, error))
        return false;

    time_span_set_origin(metadata_of(live), time_span_of(metadata_of(live)).start);
    rotation->live = live;
    rotation->renumbering = renumbering_create(live, !plan->is_summary);
    if (plan->min_time)
        rotation->long_calls =
            long_calls_create(live, plan->min_time, renumbering_sink(rotation->renumbering));
    return begin_period(rotation, error);
}

struct sink *rotation_sink(struct rotation *rotation)
{
    return rotation->long_calls ? long_calls_sink(rotation->long_calls)
                                : renumbering_sink(rotation->renumbering);
}

bool rotation_sync(struct rotation *rotation, struct error *error)
{
    bool ok = long_calls_flush(rotation->long_calls, error);

    renumbering_sync(rotation->renumbering);
    period_notes_sync(&rotation->notes, rotation->live, rotation->period);
    return ok;
}

bool rotation_finish_file(struct rotation *rotation, struct error *error)
{
    bool ok = rotation_sync(rotation, error);

    period_notes_finish(&rotation->notes, rotation->live, rotation->period);
    return ok && destination_finish(rotation->destination, error);
}

/* A file that could not be finished keeps the name that says so. One may have been deleted. */
bool rotation_publish_file(struct rotation *rotation, struct error *error)
{
    const struct safe_path *target = &rotation->destination->file.target;

    if (!destination_publish(rotation->destination, error))
        return false;
    if (rotation->destination->writer.is_broken)
        return true;
    if (renameat(target->folder, target->name, target->folder, path_base(rotation->name)) != 0)
        return errno == ENOENT ||
               error_set_system(error, "cannot rename %s", rotation->unfinished_name);

    rotation->plan.take_file(rotation->plan.context, rotation->name, rotation->period);
    return true;
}

static void sweep(struct rotation *rotation, struct capture *capture)
{
    bool is_due = time_now() >= rotation->next_sweep;
    AUTO_FREE struct map idle =
        is_due ? renumbering_find_idle(rotation->renumbering) : (struct map){0};

    if (capture->forget)
        capture->forget(capture, is_due ? &idle : NULL);
    if (is_due) {
        catalog_retire_tracks(rotation->live);
        rotation->next_sweep = time_now() + SWEEP_INTERVAL;
    }
}

bool rotation_advance(struct rotation *rotation, struct capture *capture, struct error *error)
{
    struct yield_hook hook = rotation->destination->yield_hook;

    destination_free(rotation->destination);
    sweep(rotation, capture);

    bool ok = rotation_open(rotation, error);
    rotation->destination->yield_hook = hook;
    return ok && begin_period(rotation, error);
}

const char *rotation_file_name(const struct rotation *rotation)
{
    return rotation->name;
}

void rotation_free(struct rotation *rotation)
{
    if (!rotation)
        return;

    long_calls_free(rotation->long_calls);
    renumbering_free(rotation->renumbering);
    period_notes_free(&rotation->notes);
    catalog_free(rotation->period);
    free(rotation->name);
    free(rotation->unfinished_name);
    free(rotation);
}
