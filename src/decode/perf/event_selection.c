#include "decode/perf/event_selection.h"

#include "base/units.h"
#include "decode/event_option.h"
#include "decode/perf/event_names.h"

#define NO_EVENT UINT32_MAX

struct candidate {
    const struct perf_event_attr *attributes;
    char *name;
    uint64_t samples;
    bool is_wanted;
    uint32_t set;         /* the first wanted event that this is the same as, on its own cores */
    uint64_t set_samples; /* if it is that one */
};

struct event_survey {
    struct perf_file file;
    struct map samples; /* by the address of an event's attributes */
    uint64_t strays;    /* samples that do not say whose they are */
    bool was_counted;
    VECTOR(struct candidate) candidates; /* by index in the header */
};

static bool is_dummy(const struct perf_event_attr *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY;
}

/* Under leader sampling, a group's other events are only counts inside the leader's samples. */
static bool is_only_read(const struct perf_event_attr *event)
{
    return !event->sample_period && event->sample_type & PERF_SAMPLE_READ;
}

static void count_samples(struct event_survey *survey)
{
    const struct perf_header *header = &survey->file.header;
    struct perf_record record;
    size_t sampling = 0;

    vector_each(event, &header->events)
        sampling += !is_dummy(*event);
    survey->was_counted = sampling > 1;

    while (survey->was_counted && perf_file_next(&survey->file, &record)) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;

        map_add(&survey->samples, (uintptr_t)record.attributes, 1);
        survey->strays += record.attributes == header->events.items[0] &&
                          !map_get(&header->event_ids, perf_record_event_id(&record));
    }
}

static void list_candidates(struct event_survey *survey, const char *wanted)
{
    const struct perf_header *header = &survey->file.header;
    bool has_exact = false;

    for (size_t i = 0; i < header->events.count; i++) {
        const struct perf_event_attr *event = header->events.items[i];
        struct candidate candidate = {event, perf_header_event_name(header, i),
                                      map_get(&survey->samples, (uintptr_t)event)};

        has_exact = has_exact || (wanted && strcmp(candidate.name, wanted) == 0);
        vector_push(&survey->candidates, candidate);
    }

    for (uint32_t i = 0; i < survey->candidates.count; i++) {
        struct candidate *candidate = &survey->candidates.items[i];

        candidate->is_wanted = !wanted     ? !is_dummy(candidate->attributes)
                               : has_exact ? strcmp(candidate->name, wanted) == 0
                                           : perf_header_event_matches(header, i, wanted);
    }
}

/* A set has one event for each kind of core, even if perf was given an event twice. */
static bool may_join(const struct event_survey *survey, uint32_t set,
                     const struct candidate *newcomer)
{
    for (const struct candidate *each = &survey->candidates.items[set]; each < newcomer; each++) {
        if (each->set == set && !perf_event_is_on_other_core(each->attributes, each->name,
                                                             newcomer->attributes, newcomer->name))
            return false;
    }
    return true;
}

/* Returns the set with the most samples, or NO_EVENT. */
static uint32_t find_busiest(struct event_survey *survey)
{
    struct candidate *candidates = survey->candidates.items;
    uint32_t busiest = NO_EVENT;

    for (uint32_t i = 0; i < survey->candidates.count; i++) {
        candidates[i].set = NO_EVENT;
        if (!candidates[i].is_wanted)
            continue;

        uint32_t set = 0;
        while (set < i && !(candidates[set].set == set && may_join(survey, set, &candidates[i])))
            set++;

        candidates[i].set = set;
        candidates[set].set_samples += candidates[i].samples;
        if (busiest == NO_EVENT || candidates[set].set_samples > candidates[busiest].set_samples)
            busiest = set;
    }
    return busiest;
}

static char *list_events(const struct event_survey *survey)
{
    char *list = NULL;

    vector_each(candidate, &survey->candidates) {
        if (is_dummy(candidate->attributes))
            continue;

        text_append(&list, ", ", candidate->name);
        if (survey->was_counted)
            text_replace(&list,
                         text_format("%s (%s sample%s)", list, units_count(candidate->samples).text,
                                     units_plural(candidate->samples)));
    }
    return list ? list : text_copy("none");
}

static void select_set(struct event_selection *selection, const struct event_survey *survey,
                       uint32_t set)
{
    bool has_other_samples = false;

    for (uint32_t i = 0; i < survey->candidates.count; i++) {
        const struct candidate *candidate = &survey->candidates.items[i];
        if (candidate->set == set) {
            vector_push(&selection->events, i);
            text_append(&selection->name, " + ", candidate->name);
        } else {
            has_other_samples = has_other_samples || candidate->samples;
        }
    }
    selection->counts = perf_event_base_name(survey->candidates.items[set].name);

    AUTO_FREE char *list = list_events(survey);
    if (has_other_samples)
        vector_push(
            &selection->warnings,
            MESSAGE("perf-other-events",
                    "only {event} is shown, of these events: {events}; pick with --perf-event",
                    selection->name, list));
    if (survey->strays)
        vector_push(
            &selection->warnings,
            MESSAGE("perf-event-unknown",
                    "{count} samples do not say which event took them, and count as {event}",
                    survey->strays, survey->candidates.items[0].name));
}

static bool select_from(struct event_selection *selection, struct event_survey *survey,
                        const char *wanted, struct error *error)
{
    const char *path = survey->file.path;

    count_samples(survey);
    list_candidates(survey, wanted);

    uint32_t set = find_busiest(survey);
    if (set == NO_EVENT) {
        AUTO_FREE char *list = list_events(survey);
        error_set(error, ERROR_NOT_FOUND, "%s has no event %s", path,
                  wanted ? wanted : "that takes samples");
        return error_advise(error, "its events are: %s", list);
    }

    const struct candidate *chosen = &survey->candidates.items[set];
    if (is_only_read(chosen->attributes)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s has no samples of %s, which was only read at its group leader's (:S)", path,
                  chosen->name);
        return error_advise(error, "pick the leader, or record the events without :S");
    }

    select_set(selection, survey, set);
    return true;
}

bool event_selection_make(struct event_selection *selection, const struct format_input *input,
                          struct error *error)
{
    const struct event_settings *settings = input->settings;
    struct event_survey survey = {0};

    bool ok = perf_file_open(&survey.file, input->descriptor, input->size, input->path, error) &&
              select_from(selection, &survey, settings->event, error);

    vector_each(candidate, &survey.candidates)
        free(candidate->name);
    vector_free(&survey.candidates);
    map_free(&survey.samples);
    perf_file_close(&survey.file);
    return ok;
}

void event_selection_free(struct event_selection *selection)
{
    vector_free(&selection->events);
    message_list_free(&selection->warnings);
    free(selection->name);
    free(selection->counts);
}
