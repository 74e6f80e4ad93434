/* The timeline's tracks and phases. page/spans.js reads them. */
#include "views/html/page_writer.h"
#include "views/render/output.h"

#define MOST_PHASES 2000
#define TEXT_BYTES 600000

/* The system call, the program's function, and the waker: its track, or its name. Or nulls. */
static void put_wait(struct page_writer *writer, const struct timeline *timeline,
                     const struct span_wait *wait)
{
    const uint32_t functions[] = {wait->syscall, wait->function};

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i])
            page_put_function(writer, functions[i] - 1);
        else
            json_null(&writer->json, NULL);
    }

    uint64_t track = wait->waker ? map_get(&timeline->indexes, wait->waker - 1) : 0;
    if (track) {
        json_count(&writer->json, NULL, track - 1);
    } else if (wait->waker) {
        AUTO_FREE char *name = catalog_thread_label(writer->catalog, wait->waker - 1, false);
        json_text(&writer->json, NULL, name);
    } else {
        json_text(&writer->json, NULL, wait->is_by_interrupt ? "an interrupt" : NULL);
    }
}

/*
 * Kind, depth, time since the last end, length, count, and function or text. Then a failure's
 * error, or what put_wait() gives for a thread that is ready or blocked.
 */
static void put_lane(struct page_writer *writer, const struct timeline *timeline,
                     const merged_span_list *lane, uint64_t time)
{
    struct json *json = &writer->json;

    json_open_tuple(json, NULL);
    vector_each(merged, lane) {
        json_count(json, NULL, merged->kind);
        json_count(json, NULL, merged->depth);
        json_count(json, NULL, merged->end - time);
        json_count(json, NULL, merged->end - merged->start);
        json_count(json, NULL, merged->count);
        time = merged->end;

        if (merged->wait.is_preempted)
            json_text(json, NULL, span_kind_label(SPAN_PREEMPTED));
        else if (merged->kind >= SPAN_MARK)
            json_text(json, NULL, merged->text ? merged->text : span_kind_label(merged->kind));
        else
            page_put_function(writer, merged->function);
        if (merged->kind == SPAN_FAILURE)
            json_text(json, NULL, latency_error_name(merged->error, &(struct spare_name){0}));
        if (merged->kind > SPAN_RUNNING)
            put_wait(writer, timeline, &merged->wait);
    }
    json_close(json);
}

struct time_range page_clip_phase(const struct page *page, const struct phase *phase)
{
    struct time_range window = {page->window.start, page->window.end ?: UINT64_MAX};
    struct time_range part = {MAX(phase->start, window.start), MIN(phase->end, window.end)};

    return part.start <= part.end ? part : (struct time_range){0};
}

static void put_phases(struct page_writer *writer, uint64_t origin)
{
    size_t count = 0;

    json_open_array(&writer->json, "phases");
    vector_each(phase, &writer->catalog->phases) {
        struct time_range part = page_clip_phase(writer->page, phase);
        uint64_t length = phase->end - phase->start;
        if (!part.end || count++ >= MOST_PHASES)
            continue;

        json_open_row(&writer->json, NULL);
        json_text(&writer->json, "name", phase->name ? phase->name : "");
        json_count(&writer->json, "start", part.start - origin);
        json_count(&writer->json, "end", part.end - origin);
        if (part.end - part.start < length)
            json_count(&writer->json, "whole_length", length);
        json_count_if(&writer->json, "cycles", phase->cycles, phase->cycles);
        json_close(&writer->json);
    }
    json_close(&writer->json);

    if (count > MOST_PHASES)
        page_leave_out(writer, text_format("The timeline has the first %s runs of phases, of %s.",
                                           units_count(MOST_PHASES).text, units_count(count).text));
}

static void confess_merging(struct page_writer *writer, const struct timeline_budget *budget,
                            const char *what)
{
    enum unit unit = writer->profile->type->clock;

    if (budget->resolution)
        page_leave_out(
            writer,
            text_format(
                "The timeline draws %s %s as %s: those under %s are merged. "
                "%s",
                units_count(budget->seen).text, what, units_count(budget->used).text,
                figure_with_unit((double)budget->resolution, unit).text,
                writer->page->timeline.store
                    ? "Zoom in to see them apart."
                    : "For more detail, use --serve, or view a part with --time or --thread."));
}

static void confess_timeline(struct page_writer *writer, const struct timeline *timeline)
{
    confess_merging(writer, &timeline->frames, "spans");
    confess_merging(writer, &timeline->notes, "marks, gaps and pauses");
    confess_merging(writer, &timeline->states, "states");
    if (timeline->too_deep)
        page_leave_out(writer, text_format("The timeline leaves out %s spans deeper than %d.",
                                           units_count(timeline->too_deep).text, TIMELINE_DEEPEST));
    if (timeline->left_out.count)
        page_leave_out(
            writer, text_format("The timeline has the first %d threads, and leaves out %s. "
                                "Choose among them with --thread.",
                                TIMELINE_MOST_TRACKS, units_count(timeline->left_out.count).text));
}

static size_t size_of_texts(const struct timeline *timeline, uint64_t shortest)
{
    size_t bytes = 0;

    vector_each(track, &timeline->tracks) {
        vector_each(merged, &track->lanes[0]) {
            if (merged->text && merged->longest >= shortest)
                bytes += sizeof("100000, ") + page_text_bytes(merged->text);
        }
    }
    return bytes;
}

/* The length of the shortest frame whose arguments and result there is room for. */
static uint64_t shortest_with_text(const struct timeline *timeline)
{
    uint64_t shortest = 0;

    while (shortest < UINT64_MAX && size_of_texts(timeline, shortest) > TEXT_BYTES)
        shortest = merged_spans_next_resolution(shortest);
    return shortest;
}

/* For each frame that has a text: its index in the lane, and the text. */
static void put_texts(struct json *json, const merged_span_list *frames, uint64_t shortest)
{
    json_open_tuple(json, "texts");
    for (size_t i = 0; i < frames->count; i++) {
        if (frames->items[i].text && frames->items[i].longest >= shortest) {
            json_count(json, NULL, i);
            json_text(json, NULL, frames->items[i].text);
        }
    }
    json_close(json);
}

/* The script's numbers have 53 bits, so its times count from the whole timeline's origin. */
void page_put_timeline(struct page_writer *writer, const struct timeline *timeline)
{
    const struct page *page = writer->page;
    struct json *json = &writer->json;
    uint64_t origin = timeline_origin(&page->timeline);
    uint64_t shortest = shortest_with_text(timeline);
    uint64_t coarsest = MAX(timeline->notes.resolution, timeline->states.resolution);

    json_open_object(json, "timeline");
    json_text(json, "unit", unit_name(page->clock));
    json_count(json, "origin", origin);
    json_count(json, "least_length", MAX(timeline->reserved.end, origin) - origin);
    json_count(json, "resolution", timeline->frames.resolution);
    json_count(json, "merged_below", MAX(coarsest, timeline->frames.resolution));
    json_count(json, "texts_from", shortest);
    json_flag(json, "has_all_frames", !timeline->too_deep && !timeline->left_out.count);
    if (timeline == &page->timeline)
        put_phases(writer, origin);

    json_open_array(json, "tracks");
    vector_each(track, &timeline->tracks) {
        AUTO_FREE char *name = catalog_thread_label(writer->catalog, track->thread, false);
        json_open_row(json, NULL);
        json_text(json, "name", name);
        json_count(json, "tid", writer->catalog->threads.items[track->thread].tid);
        json_open_tuple(json, "lanes");
        for (size_t lane = 0; lane < TIMELINE_LANES; lane++)
            put_lane(writer, timeline, &track->lanes[lane], origin);
        json_close(json);
        put_texts(json, &track->lanes[0], shortest);
        json_close(json);
    }
    json_close(json);
    json_close(json);

    if (timeline != &page->timeline)
        return;
    confess_timeline(writer, timeline);
    if (shortest)
        page_leave_out(
            writer,
            text_format("The timeline leaves out the arguments and results of calls under %s.",
                        figure_with_unit((double)shortest, page->clock).text));
}
