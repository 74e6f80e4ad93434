/* Reads a recording for its page: once as a whole, and again for each phase and each other track.
 */
#include "analysis/timeline/phases.h"
#include "cli/view.h"
#include "cli/writing.h"
#include "os/time.h"
#include "views/render/json.h"

#define MOST_PHASES 32

/* The later passes may take this many times as long as the first, and at least so many seconds. */
#define LATER_PASSES_FACTOR 2
#define LATER_PASSES_SECONDS 20

#define SERVED_ROOM (64 * MEBIBYTE)

/* Reads an open pass to its end, into a page that has been started. */
static bool fill_page(struct viewing *viewing, struct pass *pass, struct page *page,
                      struct page_json *json, struct error *error)
{
    struct reading *reading = viewing->reading;

    page->spans.only = pass->stream->choice.adaptive.timed;
    page->calls.is_raw = reading->is_raw;
    if (viewing->settings->port)
        page->calls.limit = PAGE_SERVED_CALLS_A_BAR;
    pass_add_supplements(pass, reading);
    if (pass->stream->choice.type->capabilities & HAS_TIMELINE)
        pass->listener = &page->sink;

    bool ok = pass_fold(pass, reading, writing_grouping(reading), error);
    spans_finish(&page->spans);
    pass->listener = NULL;

    if (ok && !page->whole)
        view_reserve_timeline(viewing);
    if (ok && page->timeline.store)
        ok = span_store_finish(page->timeline.store, error);
    if (ok)
        *json =
            page_make_json(page, &viewing->settings->heading, &pass->profile, &pass->supplements);
    return ok;
}

/* The filters of the command line stay, so the selection can only narrow them. */
static bool narrow_filter(const struct page_selection *selection, struct filter *filter,
                          struct error *error)
{
    static char *any_phase[] = {(char *)"*"};
    struct time_range *time = &filter->time;

    if (selection->phase) {
        if (!filter_keeps_phase(filter, selection->phase))
            return error_set(error, ERROR_USAGE, "--phase leaves that phase out");
        filter->exact_phase = selection->phase;
        filter->phases = (text_list){any_phase, COUNT_OF(any_phase)};
    }
    if (!selection->time.end)
        return true;

    time->start = MAX(time->start, selection->time.start);
    time->end = time->end ? MIN(time->end, selection->time.end) : selection->time.end;
    return time->start < time->end || error_set(error, ERROR_USAGE, "--time leaves that time out");
}

static bool choose_track(struct input *input, const char *name, struct error *error)
{
    for (enum track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        if (strcmp(name, track_kind_name(kind)) == 0) {
            input->track = (int)kind;
            input->show = SHOW_CPU;
            input->unit = UNITS;
            return true;
        }
    }
    return error_set(error, ERROR_USAGE, "there is no such kind of track");
}

static void put_extras(struct json *json, const struct page_json *pieces)
{
    json_verbatim(json, "waits", pieces->waits ? pieces->waits : "null");
    json_verbatim(json, "listings", pieces->listings ? pieces->listings : "null");
}

static char *join_part(const struct page_selection *selection, const struct page_json *pieces)
{
    struct page_buffer buffer;
    struct json json;

    json_begin(&json, page_buffer_open(&buffer));
    json_text(&json, "phase", selection->phase);
    json_text(&json, "track", selection->track);
    json_verbatim(&json, "report", pieces->report);
    json_verbatim(&json, "detail", pieces->detail);
    put_extras(&json, pieces);
    json_close(&json);
    return page_buffer_close(&buffer);
}

char *view_read_part(struct viewing *viewing, const struct page_selection *selection, size_t room,
                     struct error *error)
{
    struct input *input = &viewing->reading->input;
    struct input given = *input;
    struct filter filter = input->filter;
    struct page_json pieces = {0};
    struct track_choice choice = {0};
    struct pass pass = {0};

    bool ok = narrow_filter(selection, &filter, error) &&
              (!selection->track || choose_track(input, selection->track, error)) &&
              view_open_pass(viewing, &pass, &filter, error);
    if (ok) {
        struct page page;

        page_start(&page, pass.stream->catalog);
        page.whole = &viewing->page;
        ok = fill_page(viewing, &pass, &page, &pieces, error);
        choice.shown_kinds = pass.stream->choice.shown_kinds;
        choice.all_kinds = pass.stream->choice.all_kinds;
        page_free(&page);
    }
    view_close_pass(viewing, &pass);
    view_restore_input(input, &given);
    if (!ok)
        return NULL;

    view_add_extras(viewing, &choice, &filter, MIN(room, SERVED_ROOM), &pieces);
    char *text = join_part(selection, &pieces);
    page_json_free(&pieces);
    return text;
}

/* What a served page would ask for. The caller frees the list. */
typedef VECTOR(struct page_selection) selection_list;

static selection_list list_parts(const struct reading *reading)
{
    const struct stream *stream = reading->pass.stream;
    const struct track_choice *choice = &stream->choice;
    AUTO_FREE phase_summary_list phases = phases_summarise(stream->catalog, choice->type->clock);
    selection_list parts = {0};

    vector_each(phase, &phases) {
        if (parts.count < MOST_PHASES && choice->type->capabilities & HAS_TIMELINE &&
            filter_keeps_phase(&reading->input.filter, phase->name))
            vector_push(&parts, (struct page_selection){.phase = phase->name});
    }
    for (enum track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        if (choice->all_kinds & ~choice->shown_kinds & TRACK_BIT(kind))
            vector_push(&parts, (struct page_selection){.track = track_kind_name(kind)});
    }
    return parts;
}

/* The script makes do without a part that is missing, and says so. */
static void put_parts(struct json *json, struct viewing *viewing, size_t room)
{
    AUTO_FREE selection_list parts = list_parts(viewing->reading);

    json_open_array(json, "parts");
    for (size_t i = 0; i < parts.count && room && time_now() < viewing->deadline; i++) {
        AUTO_FREE char *part =
            view_read_part(viewing, &parts.items[i], room / (parts.count - i), IGNORED_ERROR);

        if (part && strlen(part) <= room) {
            json_verbatim(json, NULL, part);
            room -= strlen(part);
        }
    }
    json_close(json);
}

static char *make_extras(struct viewing *viewing, struct page_json *pieces, const char *comparison)
{
    struct reading *reading = viewing->reading;
    bool is_served = viewing->settings->port;
    size_t room = is_served ? SERVED_ROOM : page_room(strlen(comparison));
    struct page_buffer buffer;
    struct json json;

    view_add_extras(viewing, &reading->pass.stream->choice, &reading->input.filter, room, pieces);

    json_begin(&json, page_buffer_open(&buffer));
    put_extras(&json, pieces);
    json_verbatim(&json, "comparison", comparison);
    if (is_served)
        json_verbatim(&json, "parts", "[]");
    else
        put_parts(&json, viewing, room - MIN(page_json_size(pieces), room));
    json_close(&json);
    return page_buffer_close(&buffer);
}

bool view_write_page(struct viewing *viewing, FILE *file, struct error *error)
{
    struct page_json pieces = {0};
    uint64_t start = time_now();

    if (!fill_page(viewing, &viewing->reading->pass, &viewing->page, &pieces, error))
        return false;

    uint64_t allowance =
        MAX(LATER_PASSES_FACTOR * (time_now() - start), LATER_PASSES_SECONDS * SECOND);
    AUTO_FREE char *comparison =
        viewing->settings->before ? view_compare(viewing, page_room(page_json_size(&pieces)), error)
                                  : text_copy("null");
    if (comparison) {
        viewing->deadline = time_now() + allowance;
        AUTO_FREE char *extras = make_extras(viewing, &pieces, comparison);
        viewing->deadline = 0;
        page_write(&pieces, extras, viewing->settings->port, file);
    }
    page_json_free(&pieces);
    return comparison;
}
