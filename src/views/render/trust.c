#include "views/render/trust.h"

#include "model/periods.h"
#include "model/preemption.h"

/* In percent. Even an idle machine takes a little. */
#define NOTABLE_PREEMPTION 2

/* As in distortion.c, about a sixth of the whole. */
#define NOTABLE_PROBE_RATIO 0.18

/* What a gap's number counts; null for events of any kind. */
static const char *lost_kind(const struct gap *gap)
{
    static const struct {
        const char *code;
        const char *noun;
    } nouns[] = {
        {"perf-malformed", "sample"},           {"perf-samples-lost", "sample"},
        {"sample-ring-overrun", "sample"},      {"perf-ring-full", "record"},
        {"syscall-buffer-full", "system call"}, {"syscall-table-full", "system call"},
    };

    for (size_t i = 0; i < COUNT_OF(nouns); i++) {
        if (strcmp(gap->cause.code, nouns[i].code) == 0)
            return nouns[i].noun;
    }
    return NULL;
}

static struct message describe_gap(const struct gap *gap)
{
    char *text = text_format("%s gap%s", units_count(gap->count).text, units_plural(gap->count));

    if (gap->lost)
        text_replace(&text, text_format("%s, %s %s%s lost", text, units_count(gap->lost).text,
                                        lost_kind(gap) ? lost_kind(gap) : "event",
                                        units_plural(gap->lost)));
    text_append(&text, ": ", gap->cause.text);

    struct message message = message_copy(&gap->cause);
    text_replace(&message.text, text);
    return message;
}

caveat_list trust_caveats(const struct catalog *catalog)
{
    caveat_list caveats = {0};

    vector_each(gap, &diagnostics_of(catalog)->gaps)
        vector_push(&caveats, (struct caveat){describe_gap(gap), gap->remedy});
    vector_each(warning, &diagnostics_of(catalog)->warnings)
        vector_push(&caveats, (struct caveat){message_copy(warning), NULL});
    return caveats;
}

void trust_free_caveats(caveat_list *caveats)
{
    vector_each(caveat, caveats)
        message_free(&caveat->message);
    vector_free(caveats);
}

char *trust_describe_cost(const struct profile *profile)
{
    enum unit unit = profile_call_unit(profile);
    if (profile->probe_cost <= 0)
        return NULL;

    /* Among calls, the tracer's cost was stated as so many probes. */
    bool is_tracers = profile->choice->is_split && profile->type->kind == TRACK_SYSCALLS;
    char *text = is_tracers
                     ? text_copy("The tracer has a cost")
                     : text_format("A probe costs %.1f %s", profile->probe_cost, unit_name(unit));
    if (profile->tree->is_raw) {
        text_append(&text, ", ", "which is left in.");
        return text;
    }

    text_replace(&text, text_format("%s: %s subtracted%s", text,
                                    figure_with_unit((double)profile->subtracted, unit).text,
                                    profile_has_elapsed(profile) ? " from elapsed times" : ""));
    if (profile->clamped)
        text_replace(&text, text_format("%s, and %s more clamped where a path had none left", text,
                                        figure_with_unit((double)profile->clamped, unit).text));
    text_append(&text, "", ".");
    if (profile_has_elapsed(profile) && profile_probe_ratio(profile) >= NOTABLE_PROBE_RATIO)
        text_append(&text, " ", "That much makes them rough.");
    return text;
}

char *trust_describe_preemption(const struct catalog *catalog)
{
    struct preemption preemption = preemption_of(metadata_of(catalog));
    double percent = 100 * (double)preemption.time / (double)MAX(preemption.thread_time, 1);
    if (percent < NOTABLE_PREEMPTION)
        return NULL;

    return text_format("Threads were preempted for %s (%.0f%% of their recorded time), which is "
                       "charged to no function.",
                       units_time((double)preemption.time).text, percent);
}

char *trust_describe_periods(const struct profile *profile)
{
    if (!periods_matter(profile->type))
        return NULL;
    return text_format("Each of %s sample%s counts for its period, in %s; --unit samples counts "
                       "them alike.",
                       units_count(profile->samples).text, units_plural(profile->samples),
                       periods_event(profile->type));
}

const char *trust_describe_totals(const struct track_type *type)
{
    if (type->capabilities & IS_EXACT)
        return "These are exact counts of instructions, and not cycles: a division counts as one.";
    if (type->capabilities & HAS_ARC_COSTS)
        return "The file has no stacks: paths of three or more functions are estimates, and so are "
               "the totals of mutually recursive functions.";
    if (type->capabilities & HAS_ESTIMATES)
        return "Totals are estimates: time is shared among callers by their call counts.";
    if (type->capabilities & HAS_INLINING)
        return "Callers are not known: a total holds only the function and what is inlined in it.";
    return NULL;
}

const char *trust_describe_adaptive(const struct track_choice *choice)
{
    if (choice->adaptive.sampled)
        return "Calls are exact. Self and total are processor time, from samples.";
    if (choice->adaptive.timed)
        return "Calls are exact. Times are elapsed; a counted function's is its timed caller's.";
    return NULL;
}

const char *trust_describe_placing(const struct track_choice *choice)
{
    if (!choice->adaptive.timed)
        return NULL;
    if (!choice->adaptive.sampled)
        return "A timed call is under its nearest timed caller; counted ones are under [any path].";
    return "Calls are under [any path] where it is not known how they divide among callers.";
}

static char *describe_choice(const struct track_choice *choice)
{
    unsigned own = TRACK_BIT(choice->type->kind);
    if (choice->show == SHOW_WAITS)
        return text_copy("This is waiting time, that of idle threads included.");
    if (choice->show == SHOW_BOTH)
        return text_copy("Waits, marked [blocked] or [ready], are measured. The rest is sampled.");
    if (choice->adaptive.timed)
        return text_copy(trust_describe_adaptive(choice));
    if (!(choice->all_kinds & ~own & ~TRACK_BIT(TRACK_STATES)))
        return NULL;

    AUTO_FREE char *companions = track_kind_names(choice->shown_kinds & ~own);
    AUTO_FREE char *all = track_kind_names(choice->all_kinds);
    char *text = text_format("Track: %s%s%s.", track_kind_name(choice->type->kind),
                             companions ? ", with " : "", companions ? companions : "");
    if (!choice->is_fixed)
        text_replace(&text, text_format("%s --track chooses one of: %s.", text, all));
    return text;
}

static const char *describe_waits(const struct track_choice *choice)
{
    if (!(choice->all_kinds & ~choice->shown_kinds & TRACK_BIT(TRACK_STATES)) || choice->is_fixed)
        return NULL;
    if (choice->has_tasks)
        return "It has an RTOS's tasks: see `sonde waits`, or add --by thread.";
    if (choice->all_kinds & TRACK_BIT(TRACK_SAMPLES))
        return "It has waits too: see `sonde waits`, or add --show waits or --show both.";
    return "It has waits too: see `sonde waits`, or add --show waits.";
}

char *trust_describe_tracks(const struct track_choice *choice)
{
    char *text = describe_choice(choice);

    if (describe_waits(choice))
        text_append(&text, " ", describe_waits(choice));
    return text;
}

void trust_print_tracks(const struct track_choice *choice, const struct output *output)
{
    AUTO_FREE char *text = describe_choice(choice);

    if (text)
        output_line(output, INK_FAINT, "%s", text);
    if (describe_waits(choice))
        output_line(output, INK_FAINT, "%s", describe_waits(choice));
}

/* What the figures count, where the unit does not say; otherwise null. */
static const char *event_of(const struct track_type *type)
{
    return type->unit == UNIT_EVENTS || type->unit == UNIT_NANOSECONDS ? type->event : NULL;
}

void trust_print_totals(const struct profile *profile, const struct output *output)
{
    const char *text = trust_describe_totals(profile->type);
    AUTO_FREE char *preemption = trust_describe_preemption(profile->catalog);

    if (event_of(profile->type) && !periods_matter(profile->type))
        output_line(output, INK_FAINT, "The figures count %s.", event_of(profile->type));
    if (preemption)
        output_line(output, INK_FAINT, "%s", preemption);
    trust_print_tracks(profile->choice, output);
    if (text)
        output_line(output, INK_FAINT, "%s", text);
}

void trust_print_paths(const struct profile *profile, const struct output *output)
{
    const char *text = trust_describe_placing(profile->choice);

    trust_print_totals(profile, output);
    if (text)
        output_line(output, INK_FAINT, "%s", text);
}

/* The keys of a report's row, by where their figures come from. */
static void put_adaptive(struct json *json, const struct adaptive_choice *adaptive)
{
    static const struct {
        const char *key;
        const char *with_samples; /* its origin */
        const char *without;
    } figures[] = {
        {"calls", "exact", "exact"}, {"self", "sampled", "timed"}, {"total", "sampled", "timed"},
        {"elapsed", "timed", NULL},  {"mean", "timed", "timed"},   {"min", "timed", "timed"},
        {"max", "timed", "timed"},
    };
    if (!adaptive->timed) {
        json_null(json, "adaptive");
        return;
    }

    json_open_row(json, "adaptive");
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_text(json, figures[i].key,
                  adaptive->sampled ? figures[i].with_samples : figures[i].without);
    json_text(json, "timed_unit", unit_name(adaptive->timed->unit));
    json_close(json);
}

static void put_kinds(struct json *json, const char *key, unsigned kinds)
{
    json_open_array(json, key);
    for (enum track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        if (kinds & TRACK_BIT(kind))
            json_text(json, NULL, track_kind_name(kind));
    }
    json_close(json);
}

void trust_put_tracks(struct json *json, const struct track_choice *choice)
{
    json_text(json, "track", track_kind_name(choice->type->kind));
    put_kinds(json, "shown_tracks", choice->shown_kinds);
    put_kinds(json, "available_tracks", choice->all_kinds);
    put_adaptive(json, &choice->adaptive);
    if (choice->show != SHOW_CPU)
        json_text(json, "show", choice->show == SHOW_WAITS ? "waits" : "both");
}

static void put_fields(struct json *json, const char *key, const struct message *message)
{
    json_open_row(json, key);
    vector_each(field, &message->fields) {
        if (field->type == FIELD_COUNT)
            json_count(json, field->name, field->number);
        else if (field->type == FIELD_REAL)
            json_number(json, field->name, field->real);
        else
            json_text(json, field->name,
                      field->type == FIELD_ADDRESS ? units_address(field->number).text
                                                   : field->text);
    }
    json_close(json);
}

static void put_diagnostic(struct json *json, const char *kind, const struct message *message)
{
    json_open_row(json, NULL);
    json_text(json, "kind", kind);
    json_text(json, "code", message->code);
    json_text(json, "message", message->text);
    put_fields(json, "fields", message);
    json_close(json);
}

void trust_put_warnings(struct json *json, const struct diagnostics *diagnostics)
{
    json_open_array(json, "warnings");
    vector_each(warning, &diagnostics->warnings)
        json_text(json, NULL, warning->text);
    json_close(json);

    json_open_array(json, "diagnostics");
    vector_each(gap, &diagnostics->gaps)
        put_diagnostic(json, "gap", &gap->cause);
    vector_each(warning, &diagnostics->warnings)
        put_diagnostic(json, "warning", warning);
    json_close(json);
}

void trust_put_metadata(struct json *json, const struct metadata *metadata)
{
    json_open_object(json, "facts");
    vector_each(entry, &metadata->entries)
        json_text(json, entry->code, entry->text);
    json_close(json);

    json_open_object(json, "metadata");
    vector_each(entry, &metadata->entries)
        put_fields(json, entry->code, entry);
    json_close(json);
}

void trust_put_catalog(struct json *json, const struct catalog *catalog,
                       const struct track_choice *choice)
{
    struct gap all = diagnostics_all_gaps(diagnostics_of(catalog));

    json_text(json, "source", choice->type->source);
    json_text(json, "unit", unit_name(choice->type->unit));
    trust_put_tracks(json, choice);
    json_flag(json, "complete", diagnostics_is_complete(diagnostics_of(catalog)));
    json_count(json, "gaps", all.count);
    json_count(json, "lost", all.lost);

    json_open_array(json, "gap_list");
    vector_each(gap, &diagnostics_of(catalog)->gaps) {
        json_open_row(json, NULL);
        json_text(json, "code", gap->cause.code);
        json_text(json, "cause", gap->cause.text);
        json_count(json, "count", gap->count);
        json_count(json, "lost", gap->lost);
        if (lost_kind(gap))
            json_text(json, "lost_kind", lost_kind(gap));
        json_text(json, "remedy", gap->remedy);
        json_close(json);
    }
    json_close(json);

    trust_put_warnings(json, diagnostics_of(catalog));

    const struct message *preemption = metadata_find(metadata_of(catalog), METADATA_PREEMPTION);
    if (preemption)
        put_fields(json, preemption->code, preemption);
    else
        json_null(json, METADATA_PREEMPTION);
}

void trust_put_profile(struct json *json, const struct profile *profile)
{
    trust_put_catalog(json, profile->catalog, profile->choice);
    json_count(json, "total", profile->total);
    json_count_if(json, "samples", track_type_is_sampled(profile->type), profile->samples);
    json_text(json, "weighted_by",
              periods_matter(profile->type) ? periods_event(profile->type) : NULL);
    json_text(json, "event", event_of(profile->type));
    json_flag(json, "estimated", profile->type->capabilities & HAS_ESTIMATES);
    json_flag(json, "callers_known",
              (profile->type->capabilities & (HAS_STACKS | HAS_INLINING)) == HAS_STACKS);

    if (profile->probe_cost > 0)
        json_number(json, "probe_cost", profile->probe_cost);
    else
        json_null(json, "probe_cost");
    json_count(json, "subtracted", profile->subtracted);
    json_count(json, "clamped", profile->clamped);
}
