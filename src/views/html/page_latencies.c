/* Histograms of calls' lengths, and the calls that their bars lead to. */
#include "views/html/page_writer.h"

#define CALL_BYTES 700000
#define SERVED_CALL_BYTES 8000000

/* About what a call takes, without its text. */
#define BYTES_A_CALL 50

/* Null unless the function has one, and the page shows it. */
static const struct call_histogram *histogram_of(const struct page_writer *writer,
                                                 uint32_t function)
{
    const struct call_histogram *histogram = writer->page->calls.histograms.items[function];
    uint64_t number = map_get(&writer->numbers, function);
    bool has_row = number && number <= writer->rows;

    return histogram && (has_row || histogram->is_interrupt) ? histogram : NULL;
}

/* Calls with results have their histograms in the report, with the tracer's cost subtracted. */
static bool has_results(const struct call_histogram *histogram)
{
    for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
        const struct call_bar *bar = &histogram->bars[i];
        if (bar->count && (bar->calls->kind == SPAN_RESULT || bar->calls->kind == SPAN_FAILURE))
            return true;
    }
    return false;
}

void page_put_histograms(struct page_writer *writer)
{
    struct json *json = &writer->json;

    json_open_array(json, "histograms");
    for (uint32_t function = 0; function < writer->page->calls.histograms.count; function++) {
        const struct call_histogram *histogram = histogram_of(writer, function);
        if (!histogram || has_results(histogram))
            continue;

        json_open_row(json, NULL);
        json_count(json, "id", page_number_function(writer, function));
        json_text(json, "unit", unit_name(histogram->unit));
        json_flag(json, "interrupt", histogram->is_interrupt);
        json_open_tuple(json, "octaves");
        for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
            if (histogram->bars[i].count) {
                json_count(json, NULL, i);
                json_count(json, NULL, histogram->bars[i].count);
            }
        }
        json_close(json);
        json_close(json);
    }
    json_close(json);
}

struct ranked_call {
    const struct kept_call *call;
    uint32_t function;
    size_t rank; /* the lowest get room first */
};

typedef VECTOR(struct ranked_call) ranked_call_list;

/* A function's maximum ranks first, then the longest of each bar, then the second longest. */
static void add_candidates(ranked_call_list *candidates, const struct page_calls *calls,
                           const struct call_bar *bar, uint32_t function, bool is_last)
{
    for (size_t i = 0; i < page_calls_kept(calls, bar); i++)
        vector_push(candidates, (struct ranked_call){&bar->calls[i], function, i + !is_last});
}

static int compare_candidates(const void *left, const void *right)
{
    const struct ranked_call *a = left;
    const struct ranked_call *b = right;
    int order = COMPARE(a->rank, b->rank);

    order = order ? order : COMPARE(b->call->latency, a->call->latency);
    order = order ? order : COMPARE(a->call->start, b->call->start);
    return order ? order : COMPARE(a->function, b->function);
}

static ranked_call_list find_candidates(const struct page_writer *writer)
{
    const struct page_calls *calls = &writer->page->calls;
    ranked_call_list candidates = {0};

    for (uint32_t function = 0; function < calls->histograms.count; function++) {
        const struct call_histogram *histogram = histogram_of(writer, function);
        size_t before = candidates.count;

        for (size_t i = LATENCY_OCTAVES; histogram && i-- > 0;)
            add_candidates(&candidates, calls, &histogram->bars[i], function,
                           candidates.count == before);
    }
    map_each(entry, &calls->failure_indexes) {
        uint32_t function = (uint32_t)(entry->key >> 32);
        if (histogram_of(writer, function))
            add_candidates(&candidates, calls, &calls->failures.items[entry->value - 1], function,
                           true);
    }
    vector_sort(&candidates, compare_candidates);
    return candidates;
}

/* The latency that puts a call in the bar that the page draws it in. */
static uint64_t shown_latency(const struct report_part *whole, const struct ranked_call *candidate)
{
    const struct latency *latency =
        report_latency(whole, &(struct row){.function = candidate->function});

    if (!latency || !latency_timed(latency))
        return candidate->call->latency;
    return latency_round(latency_correct(latency, (double)candidate->call->latency));
}

/* Returns 1 + the thread's track on the whole page's timeline, or 0. `known` caches 1 + that. */
static uint32_t find_track(const struct page_writer *writer, const struct page *whole,
                           uint32_t thread, id_list *known)
{
    uint32_t *track = vector_reach(known, thread);

    if (!*track) {
        thread = catalog_find_thread(whole->spans.catalog, writer->catalog, thread);
        *track = 1 + (uint32_t)map_get(&whole->timeline.indexes, thread);
    }
    return *track - 1;
}

/* Function, track, kind, depth, start, length, latency, error or null, and text or null. */
void page_put_longest_calls(struct page_writer *writer, const struct report_part *whole)
{
    const struct page *page = writer->page->whole ? writer->page->whole : writer->page;
    const struct timeline *timeline = &page->timeline;
    AUTO_FREE id_list tracks = {0};
    AUTO_FREE ranked_call_list candidates = find_candidates(writer);
    uint64_t origin = timeline_origin(timeline);
    size_t room = timeline->store ? SERVED_CALL_BYTES : CALL_BYTES;
    size_t bytes = 0;
    struct json *json = &writer->json;

    json_open_tuple(json, "longest");
    vector_each(candidate, &candidates) {
        const struct kept_call *call = candidate->call;
        uint32_t track = find_track(writer, page, call->thread, &tracks);
        if (!track || call->depth >= TIMELINE_DEEPEST || call->start < origin)
            continue;

        bytes += BYTES_A_CALL + (call->text ? page_text_bytes(call->text) : 0);
        if (bytes > room)
            break;

        page_put_function(writer, candidate->function);
        json_count(json, NULL, track - 1);
        json_count(json, NULL, call->kind);
        json_count(json, NULL, call->depth);
        json_count(json, NULL, call->start - origin);
        json_count(json, NULL, call->end - call->start);
        json_count(json, NULL, shown_latency(whole, candidate));
        json_text(json, NULL,
                  call->error ? latency_error_name(call->error, &(struct spare_name){0}) : NULL);
        json_text(json, NULL, call->text);
    }
    json_close(json);

    if (bytes > room)
        page_leave_out(writer, text_copy("Some bars of the histograms lead to fewer calls than "
                                         "usual, or to none."));
}
