#include "capture/destination.h"

#include "analysis/tree/summary.h"
#include "capture/long_calls.h"
#include "capture/stored_summary.h"
#include "file/ring.h"
#include "os/files.h"

#include <sys/stat.h>
#include <unistd.h>

/* Room under --max-size for what the source still holds when it is stopped. */
#define RESERVED_SHARE 8
#define LEAST_RESERVED (WRITER_SMALLEST_LIMIT / 2)

#define USUAL_SNAPSHOTS 10

static bool check_conditions(const struct destination_plan *plan, struct error *error)
{
    snapshot_condition_list conditions = {0};
    bool ok = snapshot_conditions_parse(&conditions, &plan->snapshot_conditions, error);

    snapshot_conditions_free(&conditions);
    if (ok && plan->max_snapshots && !plan->snapshot_conditions.count)
        return error_set(error, ERROR_USAGE, "--max-snapshots goes with --snapshot-if");
    if (ok && plan->snapshot_conditions.count &&
        (!plan->ring_size || strcmp(plan->path, "-") == 0)) {
        error_set(error, ERROR_USAGE, "--snapshot-if needs --ring, and a file to write");
        return error_advise(error, "add, for example: --ring 16M");
    }
    return ok;
}

bool destination_check(const struct destination_plan *plan, struct error *error)
{
    if ((plan->max_size != 0) + (plan->ring_size != 0) + plan->is_summary > 1) {
        error_set(error, ERROR_USAGE, "--max-size, --ring and --summary do not go together");
        return error_advise(error, "they keep the start, the end or the totals: choose one");
    }
    if (plan->max_size && plan->max_size < WRITER_SMALLEST_LIMIT)
        return error_set(error, ERROR_USAGE, "--max-size must be at least %s",
                         units_size(WRITER_SMALLEST_LIMIT).text);
    if (plan->ring_size && plan->ring_size < RING_SMALLEST)
        return error_set(error, ERROR_USAGE, "--ring must be at least %s",
                         units_size(RING_SMALLEST).text);
    if (strcmp(plan->path, "-") == 0 && isatty(STDOUT_FILENO)) {
        error_set(error, ERROR_USAGE, "a recording is not for a terminal");
        return error_advise(error, "redirect standard output, or name a file");
    }
    return check_conditions(plan, error);
}

bool destination_open(struct destination *destination, const struct destination_plan *plan,
                      struct error *error)
{
    *destination = (struct destination){.plan = *plan};
    if (!plan->is_transient)
        return outfile_open(&destination->file, plan->path, OUTFILE_PRIVATE, error);

    destination->file = (struct outfile){
        .descriptor = file_open_temporary(error),
        .path = text_copy(file_temporary_directory()),
        .is_published = true,
    };
    return destination->file.descriptor >= 0;
}

/* An adaptive recording's tracks are read as one profile, so they have to cover the same time. */
static void align_tracks(struct destination *destination)
{
    uint64_t limit = destination->plan.max_size;

    if (destination->ring)
        ring_align_tracks(destination->ring);
    if (destination->ring || limit)
        packer_align_tracks(destination->packer);
    if (limit)
        destination->stopping_size = limit - MAX(limit / RESERVED_SHARE, LEAST_RESERVED);
}

bool destination_check_source(const struct destination_plan *plan, const struct catalog *catalog,
                              struct error *error)
{
    if (!destination_judges_calls(plan) || catalog_find_type(catalog, TRACK_CALLS) ||
        catalog_find_type(catalog, TRACK_SYSCALLS))
        return true;

    error_set(error, ERROR_UNSUPPORTED, "--%s needs a source that times calls as it records",
              plan->min_time ? "min-time" : "snapshot-if");
    return error_advise(error, "record calls or syscalls");
}

/* The trigger comes first, so that it sees the calls that --min-time drops too. */
static void judge_calls(struct destination *destination)
{
    const struct destination_plan *plan = &destination->plan;

    if (plan->min_time) {
        destination->long_calls =
            long_calls_create(destination->catalog, plan->min_time, destination->sink);
        destination->sink = long_calls_sink(destination->long_calls);
    }
    if (plan->snapshot_conditions.count)
        destination->sink = snapshot_trigger_start(
            &destination->trigger, destination->catalog, &plan->snapshot_conditions,
            plan->max_snapshots ? plan->max_snapshots : USUAL_SNAPSHOTS, destination->ring,
            destination->sink);
}

bool destination_begin(struct destination *destination, struct catalog *catalog,
                       struct error *error)
{
    const struct destination_plan *plan = &destination->plan;

    if (!destination_check_source(plan, catalog, error))
        return false;

    destination->catalog = catalog;
    if (plan->is_summary) {
        tee_start(&destination->tee);
        vector_each(type, &catalog->types) {
            struct tree *tree = tree_create(catalog, *type, GROUP_TRACK, false);

            (*type)->capabilities &= ~(unsigned)(HAS_TIMELINE | HAS_BLOCK_TOTALS);
            vector_push(&destination->trees, tree);
            tee_add(&destination->tee, &tree->sink);
        }
    } else if (plan->ring_size) {
        destination->ring = ring_create(plan->ring_size);
        destination->packer =
            packer_create(ring_sink(destination->ring), ring_chunk_events(plan->ring_size), false);
    } else {
        size_t events = plan->max_size ? ring_chunk_events(plan->max_size) : PACKER_CHUNK_EVENTS;
        destination->packer = packer_create(&destination->writer.sink, events, true);
        if (!plan->max_size)
            destination->stored_summary =
                stored_summary_start(catalog, destination->packer, &destination->yield_hook);
    }
    if (catalog_find_type(catalog, TRACK_COUNTS))
        align_tracks(destination);
    destination->sink = plan->is_summary ? &destination->tee.sink
                                         : tally_start(&destination->tally, catalog,
                                                       packer_sink(destination->packer));
    judge_calls(destination);

    bool ok = writer_begin(&destination->writer, destination->file.descriptor, plan->path, catalog,
                           error);
    destination->writer.limit = plan->max_size;
    writer_yield_to(&destination->writer, &destination->yield_hook);
    return ok;
}

bool destination_publish(struct destination *destination, struct error *error)
{
    return outfile_publish(&destination->file, true, error);
}

bool destination_should_stop(struct destination *destination)
{
    destination->has_stopped =
        destination->stopping_size && destination->writer.size >= destination->stopping_size;
    return destination->has_stopped;
}

static bool writes_as_it_goes(const struct destination *destination)
{
    return !destination->ring && !destination->trees.count;
}

bool destination_sync(struct destination *destination, struct error *error)
{
    return long_calls_flush(destination->long_calls, error) &&
           (!writes_as_it_goes(destination) || packer_flush(destination->packer, error)) &&
           writer_sync(&destination->writer, error);
}

static bool save_summary(const struct destination *destination, struct writer *writer,
                         struct error *error)
{
    struct packer *packer = packer_create(&writer->sink, PACKER_CHUNK_EVENTS, true);
    bool ok = true;

    vector_each(tree, &destination->trees)
        ok =
            ok && summary_deliver(*tree, packer_sink(packer), error) && packer_flush(packer, error);
    packer_free(packer);
    return ok;
}

/* Gives a writer whatever was kept in memory, and ends its file. */
static bool save_rest(const struct destination *destination, struct writer *writer,
                      struct error *error)
{
    return (!destination->ring || ring_save(destination->ring, writer, error)) &&
           save_summary(destination, writer, error) && writer_end(writer, error);
}

/* profile.sonde gives profile.1.sonde, and so on. */
static char *next_snapshot_name(struct destination *destination)
{
    const char *path = destination->plan.path;
    int stem = (int)path_stem_length(path);
    struct stat status;
    char *name = NULL;

    do {
        text_replace(&name,
                     text_format("%.*s.%u%s", stem, path, ++destination->snapshots, path + stem));
    } while (lstat(name, &status) == 0);
    return name;
}

char *destination_snapshot(struct destination *destination, struct error *error)
{
    if (destination->file.is_direct) {
        error_set(error, ERROR_USAGE, "%s is not a file, so it has no snapshots",
                  destination->plan.path);
        return NULL;
    }
    if (!long_calls_flush(destination->long_calls, error) ||
        (destination->packer && !packer_flush(destination->packer, error)))
        return NULL;

    char *name = next_snapshot_name(destination);
    struct outfile file;
    struct writer writer = {0};

    bool ok = outfile_open(&file, name, OUTFILE_PRIVATE, error) &&
              writer_branch(&writer, file.descriptor, name, &destination->writer, error) &&
              save_rest(destination, &writer, error) && outfile_publish(&file, false, error);

    writer_free(&writer);
    outfile_close(&file);
    if (!ok)
        text_replace(&name, NULL);
    return name;
}

bool destination_finish(struct destination *destination, struct error *error)
{
    struct writer *writer = &destination->writer;

    snapshot_trigger_finish(&destination->trigger);
    if (!long_calls_flush(destination->long_calls, error) && !writer->is_full)
        return false;
    if (destination->packer && !packer_flush(destination->packer, error) && !writer->is_full)
        return false;
    if (destination->has_stopped && writer_sync(writer, error))
        writer->is_full = true;
    return stored_summary_save(destination->stored_summary, writer, error) &&
           save_rest(destination, writer, error);
}

void destination_free(struct destination *destination)
{
    snapshot_trigger_free(&destination->trigger);
    long_calls_free(destination->long_calls);
    packer_free(destination->packer);
    stored_summary_free(destination->stored_summary);
    ring_free(destination->ring);
    vector_each(tree, &destination->trees)
        tree_free(*tree);
    vector_free(&destination->trees);
    tee_free(&destination->tee);
    writer_free(&destination->writer);
    outfile_close(&destination->file);
    *destination = (struct destination){0};
}
