#include "decode/imported/importer.h"

#include "base/bytes.h"
#include "base/units.h"
#include "model/periods.h"
#include "model/stack_setter.h"
#include "symbols/names.h"

#include <inttypes.h>

/* A message names no more than these. */
#define MOST_LISTED_EVENTS 24

void importer_start(struct importer *importer, const char *source, const char *path)
{
    importer->stream.catalog = catalog_create();
    importer->type =
        catalog_add_type(importer->stream.catalog, track_type_sampled(source, HAS_STACKS));
    importer->path = text_copy(path);
}

void importer_free(struct importer *importer)
{
    vector_each(track, &importer->tracks)
        vector_free(&track->stack);
    vector_free(&importer->tracks);
    string_map_free(&importer->modules);
    string_map_free(&importer->functions);
    string_map_free(&importer->tracks_by_thread);
    catalog_free(importer->stream.catalog);
    free(importer->path);
}

struct stream *importer_open(struct importer *importer, struct error *error)
{
    if (!importer->failed)
        return &importer->stream;

    *error = importer->error;
    importer->stream.close(&importer->stream);
    return NULL;
}

bool importer_fail(struct importer *importer, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cause = text_format_list(format, arguments);
    va_end(arguments);

    if (!importer->failed)
        error_set(&importer->error, code, "%s: %s", importer->path, cause);
    importer->failed = true;
    return false;
}

static bool check_count(struct importer *importer, size_t count, size_t limit, const char *things)
{
    return count < limit || importer_fail(importer, ERROR_LIMIT, "it has more than %s %s",
                                          units_count(limit).text, things);
}

static bool check_name(struct importer *importer, const char *name)
{
    return !name || strnlen(name, IMPORTER_LONGEST_NAME + 1) <= IMPORTER_LONGEST_NAME ||
           importer_fail(importer, ERROR_LIMIT, "it has a name that is longer than the limit of %s",
                         units_size(IMPORTER_LONGEST_NAME).text);
}

uint32_t importer_module(struct importer *importer, const struct module *module)
{
    struct catalog *catalog = importer->stream.catalog;
    if (!module->path || !*module->path || !check_name(importer, module->path))
        return NO_MODULE;

    uint64_t *known = module->build_id.size
                          ? string_map_at_format(&importer->modules, "%s\n%s", module->path,
                                                 build_id_hex(&module->build_id).text)
                          : string_map_at(&importer->modules, module->path);
    if (!*known && check_count(importer, catalog->modules.count, MOST_MODULES, "modules"))
        *known = 1 + (uint64_t)catalog_add_module(catalog, module);
    return (uint32_t)*known - 1;
}

uint32_t importer_function(struct importer *importer, const struct function *function)
{
    struct catalog *catalog = importer->stream.catalog;
    if (importer->failed || !check_name(importer, function->name) ||
        !check_name(importer, function->file))
        return 0;

    /* The key is made for every frame of a text, so the usual ones are made without printf(). */
    AUTO_FREE char *rare =
        function->file || function->address
            ? text_format("\n%" PRIx64 " %s", function->address, function->file ?: "")
            : NULL;
    AUTO_FREE byte_buffer key = {0};
    char module[2 * sizeof(function->module) + 1];
    bytes_to_hex((const uint8_t *)&function->module, sizeof(function->module), module);
    vector_reserve(&key, sizeof(module) + strlen(function->name ?: "") + strlen(rare ?: ""));
    stpcpy(stpcpy(stpcpy((char *)key.items, module), function->name ?: ""), rare ?: "");

    uint64_t *known = string_map_at(&importer->functions, (char *)key.items);
    if (*known)
        return (uint32_t)*known - 1;
    if (!check_count(importer, catalog->functions.count, MOST_FUNCTIONS, "functions"))
        return 0;

    AUTO_FREE char *name = function->name ? name_demangle(function->name) : NULL;
    struct function entry = *function;
    entry.name = name;
    *known = 1 + (uint64_t)catalog_add_function(catalog, &entry);
    return (uint32_t)*known - 1;
}

uint32_t importer_track(struct importer *importer, const struct thread *thread)
{
    struct catalog *catalog = importer->stream.catalog;
    if (!check_name(importer, thread->name))
        return 0;

    uint64_t *known =
        string_map_at_format(&importer->tracks_by_thread, "%" PRIu64 " %" PRIu64 " %s", thread->pid,
                             thread->tid, thread->tid || !thread->name ? "" : thread->name);
    if (*known && thread->name)
        catalog_name_thread(catalog, (uint32_t)*known - 1, thread->name);
    if (!*known && !check_count(importer, catalog->tracks.count, MOST_TRACKS, "threads"))
        return 0;

    if (!*known)
        *known = 1 + (uint64_t)catalog_add_track(catalog, (struct track){importer->type}, thread);
    return (uint32_t)*known - 1;
}

bool importer_check_depth(struct importer *importer, size_t depth)
{
    return check_count(importer, depth - (depth > 0), IMPORTER_DEEPEST_STACK,
                       "frames in one stack");
}

bool importer_add_to_total(struct importer *importer, uint64_t amount)
{
    if (amount > INT64_MAX - importer->total)
        return importer_fail(importer, ERROR_LIMIT, "its figures add up to more than %s",
                             units_count(INT64_MAX).text);

    importer->total += amount;
    return true;
}

void importer_begin_step(struct importer *importer, struct sink *sink)
{
    importer->sink = sink;
}

static void end_batch(struct importer *importer, bool ends_track)
{
    if (importer->has_batch && !importer->failed)
        importer->failed = !batcher_finish(&importer->batcher, ends_track, &importer->error);
    importer->has_batch = false;
}

static struct imported_track *switch_to(struct importer *importer, uint32_t track)
{
    if (!importer->has_batch || importer->batcher.track != track) {
        end_batch(importer, false);
        batcher_begin(&importer->batcher, importer->sink, track, importer->watermark);
        importer->has_batch = true;
    }
    return vector_reach(&importer->tracks, track);
}

void importer_set_stack(struct importer *importer, uint32_t track, uint64_t time,
                        const id_list *frames)
{
    struct function nothing = {.name = IMPORTER_UNKNOWN, .module = NO_MODULE};
    uint32_t unknown = frames->count ? 0 : importer_function(importer, &nothing);
    if (importer->failed)
        return;

    struct imported_track *state = switch_to(importer, track);
    state->time = MAX(state->time, time);
    stack_set(&state->stack, frames->count ? frames->items : &unknown, MAX(frames->count, 1),
              state->time, &importer->batcher);
}

void importer_push(struct importer *importer, uint32_t function)
{
    struct imported_track *state = switch_to(importer, importer->batcher.track);

    vector_push(&state->stack, function);
    batcher_add(&importer->batcher, EVENT_PUSH, function, state->time);
}

void importer_pop(struct importer *importer)
{
    struct imported_track *state = switch_to(importer, importer->batcher.track);

    state->stack.count--;
    batcher_add(&importer->batcher, EVENT_POP, 0, state->time);
}

static void put_detailed(struct importer *importer, unsigned kind, uint32_t id,
                         const struct detail *detail)
{
    if (!importer->failed)
        batcher_add_detailed(&importer->batcher, kind, id,
                             switch_to(importer, importer->batcher.track)->time, detail);
}

void importer_put_samples(struct importer *importer, uint64_t count, uint64_t weight)
{
    uint64_t values[] = {[SAMPLE_COUNT] = count, [SAMPLE_WEIGHT] = weight};
    struct detail detail = {DETAIL_SAMPLE, values, COUNT_OF(values)};

    if (count && importer_add_to_total(importer, MAX(count, weight))) {
        periods_note(importer->type, &detail);
        put_detailed(importer, EVENT_SAMPLE, NO_OFFSET, &detail);
    }
}

void importer_put_totals(struct importer *importer, uint64_t calls, uint64_t self)
{
    uint64_t values[] = {[SUMMARY_CALLS] = calls, [SUMMARY_SELF] = self};

    if ((calls || self) && importer_add_to_total(importer, self))
        put_detailed(importer, EVENT_SUMMARY, 0,
                     &(struct detail){DETAIL_SUMMARY, values, COUNT_OF(values)});
}

static void end_tracks(struct importer *importer)
{
    for (uint32_t track = 0; track < importer->tracks.count && !importer->failed; track++) {
        struct imported_track *state = switch_to(importer, track);

        state->time = MAX(state->time, importer->watermark);
        stack_set(&state->stack, NULL, 0, state->time, &importer->batcher);
        end_batch(importer, true);
    }
}

enum step importer_end_step(struct importer *importer, bool is_last, struct error *error)
{
    if (is_last && !importer->has_ended)
        end_tracks(importer);
    importer->has_ended = is_last;
    end_batch(importer, false);

    if (importer->failed)
        *error = importer->error;
    return importer->failed ? STEP_FAILED : is_last ? STEP_END : STEP_BUSY;
}

void importer_pass_on_remark(struct importer *importer, const char *text)
{
    if (*text)
        diagnostics_warn(diagnostics_of(importer->stream.catalog), "file-remark",
                         "the file says: {text}", text);
}

static char *list_events(const text_list *events)
{
    char *list = NULL;

    for (size_t i = 0; i < MIN(events->count, MOST_LISTED_EVENTS); i++)
        text_append(&list, ", ", events->items[i]);
    if (events->count > MOST_LISTED_EVENTS)
        text_append(&list, ", ", "and more");
    return list ? list : text_copy("none");
}

void importer_tell_of_events(struct importer *importer, const text_list *events, size_t shown)
{
    AUTO_FREE char *list = list_events(events);

    if (events->count > 1)
        diagnostics_warn(diagnostics_of(importer->stream.catalog), "other-events",
                         "only {event} is shown; the file has {events}, and --event chooses one",
                         events->items[shown], list);
}

size_t importer_find_event(struct importer *importer, const text_list *events, const char *wanted)
{
    for (size_t i = 0; i < events->count; i++) {
        if (strcmp(events->items[i], wanted) == 0)
            return i;
    }

    AUTO_FREE char *list = list_events(events);
    if (!importer->failed) {
        importer_fail(importer, ERROR_NOT_FOUND, "it has no event %s", wanted);
        error_advise(&importer->error, "its events are: %s", list);
    }
    return 0;
}
