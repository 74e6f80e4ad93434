/* What a page needs from a recording's other tracks: waits, listings, and room on the timeline. */
#include "cli/view.h"
#include "views/html/page_listings.h"
#include "views/report/waits.h"

#define MOST_WAIT_GROUPS 200
#define WAIT_BYTES 1000000
#define MOST_LISTINGS 100
#define MOST_SERVED_LISTINGS 500
#define LISTING_BYTES 1500000

bool view_open_pass(struct viewing *viewing, struct pass *pass, const struct filter *filter,
                    struct error *error)
{
    *pass = (struct pass){.deadline = viewing->deadline, .is_cancelled = &viewing->is_cancelled};
    return pass_open(pass, viewing->reading, filter, 0, error);
}

void view_close_pass(struct viewing *viewing, struct pass *pass)
{
    pass_free(pass);
    viewing->reading->input.active_filter = &viewing->reading->input.filter;
}

/* As many of the longest as there is room for. */
static char *describe_waits(const struct wait_profile *waits, const struct track_choice *choice,
                            size_t room)
{
    for (uint64_t limit = MOST_WAIT_GROUPS; limit; limit /= 2) {
        struct page_buffer buffer;

        waits_json(&(struct waits_view){waits, choice, .shows_idle = true, .limit = limit},
                   &(struct output){page_buffer_open(&buffer)});
        char *text = page_buffer_close(&buffer);
        if (strlen(text) <= room)
            return text;
        free(text);
    }
    return page_explain("the page has no room for them");
}

static char *read_waits(struct viewing *viewing, const struct filter *filter, size_t room)
{
    struct filter wider = filter_for_waits(filter);
    struct pass pass;
    struct error error;
    char *text = NULL;

    viewing->reading->input.track = TRACK_STATES;

    bool ok = view_open_pass(viewing, &pass, &wider, &error);
    if (ok && pass.stream->choice.type->capabilities & HAS_TIMELINE) {
        struct wait_profile *waits = wait_profile_create(
            pass.stream->catalog,
            &(struct wait_selection){&filter->threads, &filter->focus, filter->min_time});

        ok = pass_drain(&pass, &waits->intervals.sink, false, &error);
        if (ok) {
            wait_profile_finish(waits);
            text = describe_waits(waits, &pass.stream->choice, room);
        }
        wait_profile_free(waits);
    }
    view_close_pass(viewing, &pass);
    return ok ? text : page_explain(error.cause);
}

static bool knows_instructions(const struct track_type *type)
{
    return track_type_is_sampled(type) || type->capabilities & (HAS_BLOCKS | HAS_BLOCK_TOTALS);
}

static char *read_listings(struct viewing *viewing, bool is_sampled, const struct filter *filter,
                           size_t room)
{
    struct input *input = &viewing->reading->input;
    bool is_served = viewing->settings->port;
    struct page_listing_limits limits = {is_served ? MOST_SERVED_LISTINGS : MOST_LISTINGS,
                                         is_served ? room : MIN(room, LISTING_BYTES),
                                         viewing->settings->omits_source};
    struct pass pass;
    struct error error;
    char *text = NULL;

    input->track = is_sampled ? TRACK_SAMPLES : TRACK_INSTRUCTIONS;
    input->wants_blocks = true;

    bool ok = view_open_pass(viewing, &pass, filter, &error);
    if (ok && knows_instructions(pass.stream->choice.type)) {
        struct listings listings;

        listings_start(&listings, pass.stream->catalog, "*");
        pass.listener = &listings.spots.sink;
        ok = pass_fold(&pass, viewing->reading, GROUP_NOTHING, &error);
        if (ok)
            text = page_listings_make(&listings, &pass.profile, &input->images, limits);
        listings_free(&listings);
    }
    view_close_pass(viewing, &pass);
    input->wants_blocks = false;
    return ok ? text : page_explain(error.cause);
}

static size_t room_left(size_t room, const struct page_json *json)
{
    return room - MIN(page_json_size(json), room);
}

static void choose_plain_view(struct input *input)
{
    input->show = SHOW_CPU;
    input->unit = UNITS;
    input->wants_states = false;
}

void view_restore_input(struct input *input, const struct input *given)
{
    input->track = given->track;
    input->show = given->show;
    input->unit = given->unit;
    input->wants_states = given->wants_states;
}

void view_add_extras(struct viewing *viewing, const struct track_choice *choice,
                     const struct filter *filter, size_t room, struct page_json *json)
{
    struct input *input = &viewing->reading->input;
    struct input given = *input;
    bool is_sampled = choice->shown_kinds & TRACK_BIT(TRACK_SAMPLES);

    choose_plain_view(input);
    if (choice->all_kinds & TRACK_BIT(TRACK_STATES))
        json->waits = read_waits(viewing, filter, MIN(room_left(room, json), WAIT_BYTES));
    if (is_sampled || choice->all_kinds & TRACK_BIT(TRACK_INSTRUCTIONS))
        json->listings = read_listings(viewing, is_sampled, filter, room_left(room, json));
    view_restore_input(input, &given);
}

struct reserving {
    struct sink sink;
    const struct catalog *catalog;
    struct viewing *viewing;
};

static bool reserve_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct reserving *reserving = CONTAINER_OF(sink, struct reserving, sink);
    struct catalog *whole = reserving->viewing->reading->pass.stream->catalog;
    const struct catalog *own = reserving->catalog;
    struct timeline *timeline = &reserving->viewing->page.timeline;

    (void)error;
    if (!batch->count)
        return true;

    uint32_t thread = catalog_find_thread(whole, own, own->tracks.items[batch->track].thread);
    if (thread == NO_THREAD)
        thread = catalog_add_thread(whole, catalog_thread_of(own, batch->track));
    timeline_reserve_track(timeline, thread);
    timeline_reserve_time(
        timeline, (struct time_range){batch->events[0].time, batch->events[batch->count - 1].time});
    return true;
}

/* If the track cannot be read, the page will say so when it is chosen. */
static void reserve_for_track(struct viewing *viewing, enum unit clock)
{
    struct pass pass;

    if (view_open_pass(viewing, &pass, &viewing->reading->input.filter, IGNORED_ERROR)) {
        const struct track_type *type = pass.stream->choice.type;
        struct reserving reserving = {{.take = reserve_batch}, pass.stream->catalog, viewing};

        if (type->capabilities & HAS_TIMELINE && type->clock == clock)
            pass_drain(&pass, &reserving.sink, false, IGNORED_ERROR);
    }
    view_close_pass(viewing, &pass);
}

void view_reserve_timeline(struct viewing *viewing)
{
    const struct track_choice *choice = &viewing->reading->pass.stream->choice;
    struct input *input = &viewing->reading->input;
    struct input given = *input;
    struct page *page = &viewing->page;
    unsigned others = choice->all_kinds & ~choice->shown_kinds;

    choose_plain_view(input);
    for (enum track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        input->track = (int)kind;
        if (others & TRACK_BIT(kind) && track_kind_times_calls(kind) &&
            choice->type->capabilities & HAS_TIMELINE)
            reserve_for_track(viewing, choice->type->clock);
    }
    view_restore_input(input, &given);

    page->window = input->filter.time;
    vector_each(phase, &page->spans.catalog->phases)
        timeline_reserve_time(&page->timeline, page_clip_phase(page, phase));
}
