#include "capture/rotation/period_notes.h"

#include "model/catalog_reuse.h"

/* These are sums over the whole run, which would be untrue of one period. */
static const char *const whole_run_keys[] = {
    METADATA_HELD,       METADATA_LINK,    METADATA_OMITTED, METADATA_PACKETS, METADATA_PROCESSOR,
    METADATA_PREEMPTION, METADATA_SKIPPED, METADATA_STALLS,  METADATA_USB,     METADATA_WAITED,
};

static uint64_t increase(uint64_t before, uint64_t now)
{
    return now - MIN(before, now);
}

static void give_gaps(struct period_notes *notes, struct catalog *live, struct catalog *period)
{
    vector_each(gap, &diagnostics_of(live)->gaps) {
        struct gap *given =
            diagnostics_add_gaps(&notes->given, message_copy(&gap->cause), "", 0, 0);
        uint64_t count = increase(given->count, gap->count);
        uint64_t lost = increase(given->lost, gap->lost);

        /* A gap that goes on from the last period is a gap in this one too. */
        if (count || lost) {
            struct gap *part = diagnostics_add_gaps(
                diagnostics_of(period), message_copy(&gap->cause), gap->remedy, count, lost);
            part->count = MAX(part->count, 1);
        }
        given->count += count;
        given->lost += lost;
    }
}

static bool is_of_whole_run(const struct message *entry)
{
    for (size_t i = 0; i < COUNT_OF(whole_run_keys); i++) {
        if (strcmp(entry->code, whole_run_keys[i]) == 0)
            return true;
    }
    return false;
}

void period_notes_sync(struct period_notes *notes, struct catalog *live, struct catalog *period)
{
    pthread_mutex_lock(&diagnostics_of(live)->lock);
    give_gaps(notes, live, period);
    pthread_mutex_unlock(&diagnostics_of(live)->lock);

    vector_each(entry, &metadata_of(live)->entries) {
        const struct message *given = metadata_find(metadata_of(period), entry->code);
        if (!is_of_whole_run(entry) && !(given && message_is_same(given, entry)))
            metadata_put(metadata_of(period), message_copy(entry));
    }
}

/* A warning about a file is for the period in which it arose, and those that have code from it. */
static bool concerns(const struct period_notes *notes, const struct message *warning,
                     const struct catalog *period)
{
    if (!message_field(warning, "path"))
        return true;

    vector_each(module, &period->modules) {
        if (catalog_warning_is_about(warning, module->path))
            return true;
    }
    vector_each(given, &notes->given.warnings) {
        if (message_is_same(given, warning))
            return false;
    }
    return true;
}

static void give_preemption(struct period_notes *notes, struct catalog *live,
                            struct catalog *period)
{
    struct preemption before = notes->preemption;
    struct preemption now = preemption_of(metadata_of(live));

    if (metadata_find(metadata_of(live), METADATA_PREEMPTION))
        preemption_store(
            metadata_of(period),
            (struct preemption){increase(before.time, now.time), increase(before.count, now.count),
                                increase(before.thread_time, now.thread_time), now.reason});
    notes->preemption = (struct preemption){now.time, now.count, now.thread_time};
}

void period_notes_finish(struct period_notes *notes, struct catalog *live, struct catalog *period)
{
    message_list warnings = {0};

    period_notes_sync(notes, live, period);
    give_preemption(notes, live, period);

    vector_each(warning, &diagnostics_of(live)->warnings) {
        if (concerns(notes, warning, period))
            diagnostics_add_warning(diagnostics_of(period), message_copy(warning));
        vector_push(&warnings, message_copy(warning));
    }
    message_list_free(&notes->given.warnings);
    notes->given.warnings = warnings;
}

void period_notes_free(struct period_notes *notes)
{
    diagnostics_free(&notes->given);
}
