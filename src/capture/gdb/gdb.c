/* Samples of anything with a GDB stub, taken by stopping it, asking where it is, and going on. */
#include "base/string_map.h"
#include "capture/gdb/stack_sampler.h"
#include "capture/gdb/task_sampler.h"
#include "capture/table.h"
#include "model/stack_setter.h"
#include "os/time.h"
#include "symbols/given_images.h"
#include "symbols/inlining.h"

#include <errno.h>

#define FREQUENCY 2000
#define PATIENCE (5 * SECOND)
#define SHORTEST_RUN (50 * MICROSECOND)
#define IDLE_TIME (20 * MILLISECOND)
#define LISTING_PERIOD (250 * MILLISECOND)

/* The latest holds count most towards the mean. */
#define HOLD_SMOOTHING 16

struct gdb_settings {
    const char *address;
    uint64_t frequency;
    int stacks;
    int rtos;
    uint64_t patience;
};

#define SETTING(member) offsetof(struct gdb_settings, member)

static const struct option_spec gdb_options[] = {
    {"connect", 0, OPTION_TEXT, SETTING(address), "ADDRESS",
     "the stub: HOST:PORT, or a Unix socket's path"},
    {"frequency", 'F', OPTION_COUNT, SETTING(frequency), "HZ",
     "samples a second (default: up to 2000, but the target runs at least half the time)"},
    {"stacks", 0, OPTION_CHOICE, SETTING(stacks), "none|fp|dwarf",
     "find callers by frame pointers, or by the image's tables and code (default: none)"},
    {"rtos", 0, OPTION_CHOICE, SETTING(rtos), RTOS_CHOICES, RTOS_HELP},
    {"timeout", 0, OPTION_TIME, SETTING(patience), "TIME",
     "how long to wait for the stub (default: 5s)"},
    {0},
};

/* Or a task, which stands in for the processor while it runs. */
struct processor {
    uint32_t thread; /* in the catalog */
    id_list stack;
};

/* What one processor was doing at the latest stop. */
struct sighting {
    size_t processor;
    size_t first; /* in the list of addresses */
    size_t count;
};

struct gdb {
    struct capture capture;
    struct track_type *type;
    struct gdb_settings settings;
    struct target target;
    struct stack_sampler sampler;
    struct task_sampler tasks;
    bool is_paused;

    uint64_t start;
    uint64_t pause_start;
    uint64_t paused; /* in all, before that */
    uint64_t next_stop;
    uint64_t next_listing;
    uint64_t mean_hold;
    uint64_t held;
    uint64_t stops;
    uint64_t samples;

    VECTOR(struct processor) processors;
    struct string_map processor_indexes; /* from the stub's id to 1 + the index */
    VECTOR(struct processor) task_stacks;
    VECTOR(struct sighting) sightings;
    VECTOR(uint64_t) addresses;
    struct inlining inlining; /* its catalog is null without --inlined */
    struct batcher batcher;
};

static struct gdb *gdb_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct gdb, capture);
}

static size_t processor_of(struct gdb *gdb, const char *id)
{
    uint64_t *known = string_map_at(&gdb->processor_indexes, id);

    if (!*known) {
        const char *dot = strchr(id, '.');
        struct thread thread = {.tid = strtoull(dot ? dot + 1 : id, NULL, 16)};
        thread.name = gdb->target.is_qemu ? text_format("cpu%zu", gdb->processors.count) : NULL;

        struct track track = {gdb->type, .is_of_processor = gdb->target.is_qemu,
                              .processor = (uint32_t)gdb->processors.count};
        struct processor added = {catalog_add_track(gdb->capture.stream.catalog, track, &thread)};
        *known = 1 + vector_push(&gdb->processors, added);
        free(thread.name);
    }
    return *known - 1;
}

static bool look_at_all(struct gdb *gdb, uint64_t now, struct error *error)
{
    struct target *target = &gdb->target;
    const struct stack_sampler *sampler = &gdb->sampler;

    if (now >= gdb->next_listing) {
        gdb->next_listing = now + LISTING_PERIOD;
        if (!target_list_threads(target, error))
            return false;
    }

    vector_each(thread, &target->threads) {
        if (target_select(target, *thread, error) && stack_sampler_look(&gdb->sampler, error)) {
            vector_push(&gdb->sightings, (struct sighting){processor_of(gdb, *thread),
                                                           gdb->addresses.count, sampler->count});
            for (size_t i = 0; i < sampler->count; i++)
                vector_push(&gdb->addresses, sampler->addresses[i]);
        } else if (error->code) {
            return false;
        } else {
            gdb->next_listing = 0;
            diagnostics_add_gaps(
                diagnostics_of(gdb->capture.stream.catalog),
                MESSAGE("gdb-no-registers", "the stub would not give a processor's registers"),
                "it may be asleep or powered down, or its thread may have ended", 1, 1);
        }
    }
    return true;
}

static struct processor *owner_of(struct gdb *gdb, const struct sighting *sighting)
{
    const struct tracked_task *task = gdb->tasks.tracks.running;
    if (!task)
        return &gdb->processors.items[sighting->processor];

    struct processor *owner = vector_reach(&gdb->task_stacks, task->index);
    owner->thread = task->work;
    return owner;
}

static void add_sample(struct gdb *gdb, const struct sighting *sighting, uint64_t time)
{
    const uint64_t *addresses = &gdb->addresses.items[sighting->first];
    uint64_t values[SAMPLE_CALLS + STACK_WALKER_DEEPEST] = {
        [SAMPLE_COUNT] = 1, [SAMPLE_WEIGHT] = 1};
    uint32_t top_offset = NO_OFFSET;
    AUTO_FREE id_list stack = {0};

    for (size_t i = 0; i < sighting->count; i++) {
        uint32_t offset;
        uint32_t function = symbolizer_locate(gdb->sampler.symbolizer, addresses[i], &offset);

        if (gdb->inlining.catalog && !i)
            inlining_note(&gdb->inlining, function, 1);
        if (gdb->inlining.catalog)
            offset = inlining_add_frame(&gdb->inlining, function, offset, &stack);
        else
            vector_push(&stack, function);

        if (i)
            values[SAMPLE_CALLS + i - 1] = offset;
        else
            top_offset = offset;
    }

    struct detail calls = {DETAIL_SAMPLE, values, SAMPLE_CALLS + sighting->count - 1};
    stack_set(&owner_of(gdb, sighting)->stack, stack.items, stack.count, time, &gdb->batcher);
    batcher_add_detailed(&gdb->batcher, EVENT_SAMPLE, top_offset, time,
                         sighting->count > 1 && !gdb->inlining.catalog ? &calls : NULL);
}

/* Naming can take long, so it waits until the target runs again. */
static bool deliver(struct gdb *gdb, uint64_t time, struct sink *sink, struct error *error)
{
    vector_each(sighting, &gdb->sightings) {
        batcher_begin(&gdb->batcher, sink, owner_of(gdb, sighting)->thread, time);
        add_sample(gdb, sighting, time);
        gdb->samples++;
        if (!batcher_finish(&gdb->batcher, false, error))
            return false;
    }
    return true;
}

/* A steady beat could fall in step with a loop or a timer in the target, so each run is random. */
static void plan_next_stop(struct gdb *gdb, uint64_t now, uint64_t hold)
{
    uint64_t period = SECOND / (gdb->settings.frequency ? gdb->settings.frequency : FREQUENCY);

    gdb->held += hold;
    gdb->stops++;
    gdb->mean_hold +=
        hold / MIN(gdb->stops, HOLD_SMOOTHING) - gdb->mean_hold / MIN(gdb->stops, HOLD_SMOOTHING);

    uint64_t shortest = gdb->settings.frequency ? SHORTEST_RUN : gdb->mean_hold;
    uint64_t run = MAX(period - MIN(period, gdb->mean_hold), shortest);
    gdb->next_stop = now + (uint64_t)((double)run * (0.25 + 1.5 * drand48()));
}

static bool take_sample(struct gdb *gdb, struct sink *sink, struct error *error)
{
    uint64_t before = time_now();

    gdb->sightings.count = 0;
    gdb->addresses.count = 0;
    if (!target_stop(&gdb->target, error) || !look_at_all(gdb, before, error) ||
        !task_sampler_look(&gdb->tasks, before - gdb->start, sink, error))
        return false;

    uint64_t after = time_now();
    plan_next_stop(gdb, after, after - before);
    return target_resume(&gdb->target, error) && deliver(gdb, before - gdb->start, sink, error);
}

static bool begin(struct gdb *gdb, struct error *error)
{
    struct catalog *catalog = gdb->capture.stream.catalog;

    gdb->start = time_now();
    if (!target_greet(&gdb->target, error) || !stack_sampler_prepare(&gdb->sampler, error))
        return false;

    metadata_set(metadata_of(catalog), METADATA_STUB, "{}{address}",
                 gdb->target.is_qemu ? "QEMU, at " : "", gdb->settings.address);
    if (gdb->target.is_qemu)
        diagnostics_warn(diagnostics_of(catalog), "emulated-target",
                         "the target is QEMU, and an emulator's time is not the hardware's: device "
                         "access and paging weigh far more");
    gdb->held = time_now() - gdb->start;
    gdb->next_stop = time_now() + SHORTEST_RUN;
    return target_resume(&gdb->target, error);
}

/* A command that serves the stub needs a moment before it listens. */
static enum step connect_to_command(struct gdb *gdb, struct error *error)
{
    if (remote_connect(&gdb->target.remote, error))
        return begin(gdb, error) ? STEP_BUSY : STEP_FAILED;

    bool may_come = error->number == ENOENT || error->number == ECONNREFUSED;
    return may_come && time_now() - gdb->start < gdb->target.remote.patience ? STEP_IDLE
                                                                             : STEP_FAILED;
}

static enum step note_departure(struct gdb *gdb, struct error *error)
{
    struct catalog *catalog = gdb->capture.stream.catalog;
    bool has_exited = target_said_farewell(&gdb->target);

    metadata_set(metadata_of(catalog), METADATA_TARGET, "{end}",
                 has_exited ? "exited" : "closed the connection");
    if (has_exited)
        return STEP_END;

    diagnostics_add_gaps(diagnostics_of(catalog),
                         MESSAGE("target-lost", "the stub was lost, which ended the recording"),
                         "see why it ended, and record again", 1, 0);
    error_set(error, ERROR_TARGET,
              "%s closed the connection without reporting that its target had exited",
              gdb->settings.address);
    error_advise(error, "what came before is kept; see whether the stub crashed or was killed");
    return STEP_FAILED;
}

static enum step step_gdb(struct stream *stream, struct sink *sink, struct error *error)
{
    struct gdb *gdb = CONTAINER_OF(stream, struct gdb, capture.stream);
    struct target *target = &gdb->target;
    bool ok = true;

    gdb->capture.idle_time = IDLE_TIME;
    if (!target->remote.socket)
        return connect_to_command(gdb, error);

    /* A stop of its own, as for a signal, is not a random moment. */
    if (target_has_news(target))
        ok = target_is_gone(target) || target_resume(target, error);
    else if (!gdb->is_paused && time_now() >= gdb->next_stop)
        ok = take_sample(gdb, sink, error);
    if (target_is_gone(target))
        return note_departure(gdb, error);

    uint64_t now = time_now();
    if (!gdb->is_paused)
        gdb->capture.idle_time = MIN(gdb->next_stop - MIN(now, gdb->next_stop), IDLE_TIME);
    return ok ? STEP_IDLE : STEP_FAILED;
}

static void pause_gdb(struct capture *capture, bool paused)
{
    struct gdb *gdb = gdb_of(capture);

    if (gdb->is_paused)
        gdb->paused += time_now() - MAX(gdb->pause_start, gdb->start);
    gdb->pause_start = time_now();
    gdb->is_paused = paused;
    gdb->tasks.was_paused |= paused;
}

static bool flush_gdb(struct capture *capture, struct sink *sink, bool to_now, struct error *error)
{
    /* Each sample is delivered as it is taken. */
    (void)capture;
    (void)sink;
    (void)to_now;
    (void)error;
    return true;
}

static void note_outcome(const struct gdb *gdb)
{
    struct catalog *catalog = gdb->capture.stream.catalog;
    double elapsed =
        (double)((gdb->is_paused ? gdb->pause_start : time_now()) - gdb->start - gdb->paused);
    AUTO_FREE char *held =
        text_format("%s of %s (%.0f%%), in %s stop%s", units_time((double)gdb->held).text,
                    units_time(elapsed).text, 100 * (double)gdb->held / elapsed,
                    units_count(gdb->stops).text, units_plural(gdb->stops));

    metadata_set(metadata_of(catalog), METADATA_HELD, "{nanoseconds:as}", gdb->held, held);
    diagnostics_warn(diagnostics_of(catalog), "target-held",
                     "sampling held the target for up to {nanoseconds:as}", gdb->held, held);
    stack_sampler_judge(&gdb->sampler, gdb->samples);
    inlining_judge(&gdb->inlining, 1, "samples");
}

static bool end_tasks(struct gdb *gdb, struct sink *sink, struct error *error)
{
    vector_each(task, &gdb->task_stacks) {
        if (!task->stack.count)
            continue;

        batcher_begin(&gdb->batcher, sink, task->thread, 0);
        stack_set(&task->stack, NULL, 0, gdb->tasks.time, &gdb->batcher);
        if (!batcher_finish(&gdb->batcher, false, error))
            return false;
    }
    return task_sampler_finish(&gdb->tasks, sink, error);
}

static bool stop_gdb(struct capture *capture, struct sink *sink, struct error *error)
{
    struct gdb *gdb = gdb_of(capture);
    uint64_t time = time_now() - gdb->start;

    if (gdb->stops)
        note_outcome(gdb);
    target_release(&gdb->target);
    if (sink && !end_tasks(gdb, sink, error))
        return false;
    vector_each(processor, &gdb->processors) {
        if (!sink)
            break;
        batcher_begin(&gdb->batcher, sink, processor->thread, time);
        stack_set(&processor->stack, NULL, 0, time, &gdb->batcher);
        if (!batcher_finish(&gdb->batcher, true, error))
            return false;
    }
    return true;
}

static bool verify_gdb(struct capture *capture, struct error *error)
{
    const struct gdb *gdb = gdb_of(capture);
    if (gdb->samples || gdb->is_paused)
        return true;

    error_set(error, ERROR_TARGET, "%s gave no samples", gdb->settings.address);
    return error_advise(error,
                        "check with GDB that it can be interrupted, and shows its registers");
}

static void close_gdb(struct stream *stream)
{
    struct gdb *gdb = CONTAINER_OF(stream, struct gdb, capture.stream);

    target_release(&gdb->target);
    stack_sampler_free(&gdb->sampler);
    vector_each(processor, &gdb->processors)
        vector_free(&processor->stack);
    vector_free(&gdb->processors);
    vector_each(task, &gdb->task_stacks)
        vector_free(&task->stack);
    vector_free(&gdb->task_stacks);
    task_sampler_free(&gdb->tasks);
    vector_free(&gdb->sightings);
    vector_free(&gdb->addresses);
    inlining_free(&gdb->inlining);
    string_map_free(&gdb->processor_indexes);
    free(gdb);
}

static bool check_gdb(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct gdb_settings *settings = untyped;

    if (!settings->address || !*settings->address) {
        error_set(error, ERROR_USAGE, "which stub?");
        return error_advise(
            error, "name it, as in: sonde record gdb --connect localhost:1234 --elf kernel");
    }
    if (settings->stacks == STACK_SAMPLER_DWARF && !plan->images->search.elf_files.count)
        return error_set(error, ERROR_USAGE, "--stacks dwarf needs the target's image, with --elf");
    return true;
}

static struct capture *open_gdb(const void *untyped, const struct capture_plan *plan,
                                struct error *error)
{
    const struct gdb_settings *settings = untyped;
    struct rtos rtos;
    if (!given_images_check_apart(plan->images, error) ||
        !rtos_find(&rtos, settings->rtos, plan->images, error))
        return NULL;

    unsigned capabilities = HAS_TIMELINE | (settings->stacks ? HAS_STACKS : 0);
    struct catalog *catalog = plan->catalog;
    struct gdb *gdb = memory_new(struct gdb);

    gdb->type = catalog_add_type(catalog, track_type_sampled("gdb", capabilities));
    gdb->settings = *settings;
    gdb->is_paused = plan->starts_paused;
    gdb->start = time_now();
    gdb->target.remote.address = settings->address;
    gdb->target.remote.patience = settings->patience ? settings->patience : PATIENCE;
    gdb->sampler = (struct stack_sampler){&gdb->target, catalog, plan->images,
                                          (enum stack_sampler_stacks)settings->stacks};
    gdb->capture = (struct capture){
        .stream = {.catalog = catalog, .step = step_gdb, .close = close_gdb},
        .pause = pause_gdb,
        .flush = flush_gdb,
        .stop = stop_gdb,
        .verify = verify_gdb,
    };
    stack_sampler_start(&gdb->sampler);
    gdb->tasks.target = &gdb->target;
    gdb->tasks.rtos = rtos;
    task_sampler_start(&gdb->tasks, catalog, gdb->type);
    if (plan->has_inlined) {
        gdb->inlining = (struct inlining){catalog, gdb->sampler.symbolizer};
        inlining_declare(catalog);
    }
    srand48((long)gdb->start);

    if (plan->command || (remote_connect(&gdb->target.remote, error) && begin(gdb, error)))
        return &gdb->capture;
    close_gdb(&gdb->capture.stream);
    return NULL;
}

static void diagnose_gdb(finding_list *findings)
{
    finding_add(findings, VERDICT_GOOD, "stub",
                text_copy("it needs only a connection to the stub's socket"), NULL);
}

const struct source gdb_source = {
    .name = "gdb",
    .summary = "samples of anything with a GDB stub: QEMU, OpenOCD and others",
    .examples = "sonde record gdb --connect localhost:1234 --elf gnumach --duration 10s\n"
                "sonde record gdb --connect localhost:3333 --elf firmware.elf --stacks dwarf\n",
    .top_example = "sonde top gdb --connect localhost:1234 --elf gnumach\n",
    .options = gdb_options,
    .settings_size = sizeof(struct gdb_settings),
    .check = check_gdb,
    .open = open_gdb,
    .diagnose = diagnose_gdb,
};
