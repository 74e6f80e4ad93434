#include "views/html/page_data.h"

#include "analysis/tree/call_edges.h"
#include "views/export/export.h"
#include "views/render/trust.h"

/* With the timeline's, these keep a page under 10 MB. */
#define MOST_PATHS 60000
#define DEEPEST_PATH 1000
#define MOST_THREADS_APART 1000
#define MOST_CALL_EDGES 20000
#define MOST_PHASES 2000
#define ROW_BYTES 1800000
#define NAME_BYTES 400000

/* A row of the report and its histogram, without their texts. */
#define BYTES_A_ROW 320

/* The page numbers functions by their rows, and goes on from there for those that have none. */
struct page_writer {
    const struct catalog *catalog;
    const struct profile *profile;
    struct json json;

    size_t rows;
    struct map numbers; /* from a function to 1 + its number */
    id_list rowless;
    size_t name_bytes;
    bool lacks_names;
    text_list left_out;
};

static size_t name_length(const struct catalog *catalog, uint32_t function)
{
    return strlen(catalog_function_name(catalog, function, &(struct spare_name){0}));
}

size_t page_data_row_limit(const struct report_part *whole)
{
    const struct catalog *catalog = whole->profile->catalog;
    size_t bytes = 0;
    size_t count = 0;

    for (; count < whole->rows.count && bytes < ROW_BYTES; count++) {
        uint32_t function = whole->rows.items[count].function;
        const char *file = catalog->functions.items[function].file;
        bytes += BYTES_A_ROW + name_length(catalog, function) + (file ? strlen(file) : 0);
    }
    return count;
}

/* The first number after the rows stands for every function whose name found no room. */
static void put_function(struct page_writer *writer, uint32_t function)
{
    uint64_t number = map_get(&writer->numbers, function);

    if (!number && writer->name_bytes < NAME_BYTES) {
        writer->name_bytes += name_length(writer->catalog, function) + sizeof("    \"\",");
        number = writer->rows + 2 + vector_push(&writer->rowless, function);
        map_put(&writer->numbers, function, number);
    }
    writer->lacks_names |= !number;
    json_count(&writer->json, NULL, number ? number - 1 : writer->rows);
}

static void put_names(struct page_writer *writer)
{
    json_open_array(&writer->json, "names");
    json_text(&writer->json, NULL, "[name left out]");
    vector_each(function, &writer->rowless)
        json_text(&writer->json, NULL,
                  catalog_function_name(writer->catalog, *function, &(struct spare_name){0}));
    json_close(&writer->json);

    if (writer->lacks_names)
        vector_push(&writer->left_out, text_copy("Some small functions go without their names."));
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The least total for which there is room. A caller is never smaller than its callee. */
static uint64_t smallest_path(const struct profile *profile)
{
    AUTO_FREE VECTOR(uint64_t) totals = {0};

    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);) {
            if (!walk.is_leaving)
                vector_push(&totals, walk_path(&walk)->total);
            walk.is_leaving |= walk.depth == DEEPEST_PATH;
        }
    }
    vector_sort(&totals, compare_descending);

    return totals.count > MOST_PATHS ? totals.items[MOST_PATHS] + 1 : 1;
}

/* Depth, function, total and self of each. Returns the sum of the last. */
static uint64_t put_paths(struct page_writer *writer, uint32_t root, uint64_t smallest)
{
    uint64_t shown = 0;

    for (struct walk walk = walk_start(writer->profile, root); walk_next(&walk);) {
        const struct path *path = walk_path(&walk);
        walk.is_leaving |= path->total < smallest || walk.depth > DEEPEST_PATH;
        if (walk.is_leaving)
            continue;

        json_count(&writer->json, NULL, walk.depth);
        put_function(writer, walk_node(&walk)->function);
        json_count(&writer->json, NULL, path->total);
        json_count(&writer->json, NULL, path->self);
        shown += path->self;
    }
    return shown;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct path *paths = context;
    uint32_t a = ((const struct tree_group *)left)->root;
    uint32_t b = ((const struct tree_group *)right)->root;

    return paths[a].total != paths[b].total ? COMPARE(paths[b].total, paths[a].total)
                                            : COMPARE(a, b);
}

/* Takes the name, and the paths of one group or of several. Returns what put_paths() does. */
static uint64_t put_thread(struct page_writer *writer, char *name, const struct tree_group *groups,
                           size_t count, uint64_t smallest)
{
    uint64_t total = 0;
    uint64_t shown = 0;

    json_open_row(&writer->json, NULL);
    json_text(&writer->json, "name", name);
    json_open_tuple(&writer->json, "paths");
    for (size_t i = 0; i < count; i++) {
        total += writer->profile->paths[groups[i].root].total;
        shown += put_paths(writer, groups[i].root, smallest);
    }
    json_close(&writer->json);
    json_count(&writer->json, "total", total);
    json_close(&writer->json);
    free(name);
    return shown;
}

static void put_threads(struct page_writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE struct tree_group *groups =
        memory_zeroed(profile->tree->groups.count + 1, sizeof(*groups));
    uint64_t smallest = smallest_path(profile);
    uint64_t shown = 0;
    size_t count = 0;

    vector_each(group, &profile->tree->groups) {
        if (profile->paths[group->root].total)
            groups[count++] = *group;
    }
    qsort_r(groups, count, sizeof(*groups), compare_groups, profile->paths);

    json_open_array(&writer->json, "threads");
    for (size_t i = 0; i < MIN(count, MOST_THREADS_APART); i++)
        shown +=
            put_thread(writer, profile_group_label(profile, &groups[i]), &groups[i], 1, smallest);
    if (count > MOST_THREADS_APART) {
        count -= MOST_THREADS_APART;
        shown += put_thread(writer, text_format("%s more threads", units_count(count).text),
                            groups + MOST_THREADS_APART, count, smallest);
    }
    json_close(&writer->json);

    if (shown < profile->total)
        vector_push(
            &writer->left_out,
            text_format("The flame graph shows call paths below %s, or deeper than %s, as "
                        "[small paths]. They hold %s of the total.",
                        figure_with_unit((double)smallest, writer->profile->type->unit).text,
                        units_count(DEEPEST_PATH).text,
                        figure_share(profile->total - shown, profile->total).text));
}

/* Caller, callee, calls, and the shares of the callee's and the caller's total. */
static void put_call_edges(struct page_writer *writer)
{
    AUTO_FREE call_edge_list edges = call_edges_of(writer->profile);
    size_t count = 0;

    json_open_tuple(&writer->json, "links");
    vector_each(edge, &edges) {
        if (edge->caller == NO_CALLER || count++ >= MOST_CALL_EDGES)
            continue;

        put_function(writer, edge->caller);
        put_function(writer, edge->callee);
        json_count(&writer->json, NULL, edge->calls);
        json_count(&writer->json, NULL, edge->of_callee);
        json_count(&writer->json, NULL, edge->of_caller);
    }
    json_close(&writer->json);

    if (count > MOST_CALL_EDGES)
        vector_push(&writer->left_out,
                    text_format("Callers and callees are the heaviest %s pairs of %s.",
                                units_count(MOST_CALL_EDGES).text, units_count(count).text));
}

static void put_histograms(struct page_writer *writer, const struct page *page)
{
    struct json *json = &writer->json;

    json_open_array(json, "histograms");
    for (uint32_t function = 0; function < page->histograms.count; function++) {
        const struct page_histogram *histogram = page->histograms.items[function];
        uint64_t number = map_get(&writer->numbers, function);
        if (!histogram || !number || (number > writer->rows && !histogram->is_interrupt))
            continue;

        json_open_row(json, NULL);
        json_count(json, "id", number - 1);
        json_text(json, "unit", unit_name(histogram->unit));
        json_flag(json, "interrupt", histogram->is_interrupt);
        json_open_tuple(json, "octaves");
        for (size_t i = 0; i < LATENCY_OCTAVES; i++) {
            if (histogram->counts[i]) {
                json_count(json, NULL, i);
                json_count(json, NULL, histogram->counts[i]);
            }
        }
        json_close(json);
        json_close(json);
    }
    json_close(json);
}

/* The system call, the program's function, and the waker: its track, or its name. Or nulls. */
static void put_wait(struct page_writer *writer, const struct timeline *timeline,
                     const struct span_wait *wait)
{
    const uint32_t functions[] = {wait->syscall, wait->function};

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i])
            put_function(writer, functions[i] - 1);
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
            put_function(writer, merged->function);
        if (merged->kind == SPAN_FAILURE)
            json_text(json, NULL, latency_error_name(merged->error, &(struct spare_name){0}));
        if (merged->kind > SPAN_RUNNING)
            put_wait(writer, timeline, &merged->wait);
    }
    json_close(json);
}

static void put_phases(struct page_writer *writer, uint64_t origin)
{
    size_t count = 0;

    json_open_array(&writer->json, "phases");
    vector_each(phase, &writer->catalog->phases) {
        if (phase->end < origin || count++ >= MOST_PHASES)
            continue;

        json_open_row(&writer->json, NULL);
        json_text(&writer->json, "name", phase->name ? phase->name : "");
        json_count(&writer->json, "start", phase->start - MIN(origin, phase->start));
        json_count(&writer->json, "end", phase->end - origin);
        json_close(&writer->json);
    }
    json_close(&writer->json);

    if (count > MOST_PHASES)
        vector_push(&writer->left_out,
                    text_format("The timeline has the first %s runs of phases, of %s.",
                                units_count(MOST_PHASES).text, units_count(count).text));
}

static void confess_merging(struct page_writer *writer, const struct timeline_budget *budget,
                            const char *what)
{
    enum unit unit = writer->profile->type->clock;

    if (budget->resolution)
        vector_push(&writer->left_out,
                    text_format("The timeline draws %s %s as %s: those under %s are merged. "
                                "For more detail, view a part with --time or --thread.",
                                units_count(budget->seen).text, what,
                                units_count(budget->used).text,
                                figure_with_unit((double)budget->resolution, unit).text));
}

/* The script's numbers have 53 bits, so its times count from the whole timeline's origin. */
static void put_timeline(struct page_writer *writer, const struct page *page,
                         const struct timeline *timeline)
{
    struct json *json = &writer->json;
    uint64_t origin = timeline_origin(&page->timeline);

    json_open_object(json, "timeline");
    json_text(json, "unit", unit_name(page->clock));
    json_count(json, "origin", origin);
    json_count(json, "resolution", timeline->frames.resolution);
    if (timeline == &page->timeline)
        put_phases(writer, origin);
    json_open_array(json, "tracks");
    vector_each(track, &timeline->tracks) {
        AUTO_FREE char *name = catalog_thread_label(writer->catalog, track->thread, false);
        json_open_row(json, NULL);
        json_text(json, "name", name);
        json_open_tuple(json, "lanes");
        for (size_t lane = 0; lane < TIMELINE_LANES; lane++)
            put_lane(writer, timeline, &track->lanes[lane], origin);
        json_close(json);
        json_close(json);
    }
    json_close(json);
    json_close(json);
}

static void confess_timeline(struct page_writer *writer, const struct timeline *timeline)
{
    confess_merging(writer, &timeline->frames, "spans");
    confess_merging(writer, &timeline->notes, "marks, gaps and pauses");
    confess_merging(writer, &timeline->states, "states");
    if (timeline->too_deep)
        vector_push(&writer->left_out,
                    text_format("The timeline leaves out %s spans deeper than %d.",
                                units_count(timeline->too_deep).text, TIMELINE_DEEPEST));
    if (timeline->left_out.count)
        vector_push(&writer->left_out,
                    text_format("The timeline has the first %d threads, and leaves out %s. "
                                "Choose among them with --thread.",
                                TIMELINE_MOST_TRACKS, units_count(timeline->left_out.count).text));
}

static void put_heading(struct page_writer *writer, const char *title)
{
    struct json *json = &writer->json;
    AUTO_FREE char *cost = trust_describe_cost(writer->profile);
    AUTO_FREE char *preemption = trust_describe_preemption(writer->catalog);
    AUTO_FREE char *tracks = trust_describe_tracks(writer->profile->choice);

    json_text(json, "title", title);
    json_text(json, "cost", cost);
    json_text(json, "preemption", preemption);
    json_text(json, "tracks", tracks);
    json_text(json, "placing", trust_describe_placing(writer->profile->choice));
    json_flag(json, "stacks", writer->profile->type->capabilities & HAS_STACKS);
    json_open_array(json, "facts");
    vector_each(entry, &metadata_of(writer->catalog)->entries) {
        json_open_tuple(json, NULL);
        json_text(json, NULL, entry->code);
        json_text(json, NULL, entry->text);
        json_close(json);
    }
    json_close(json);
}

static void start_writer(struct page_writer *writer, const struct page *page, FILE *file)
{
    *writer = (struct page_writer){page->spans.catalog, .rows = page->rows.count};
    for (size_t i = 0; i < writer->rows; i++)
        map_put(&writer->numbers, page->rows.items[i], i + 1);
    json_begin(&writer->json, file);
}

static void end_writer(struct page_writer *writer)
{
    json_close(&writer->json);
    map_free(&writer->numbers);
    vector_free(&writer->rowless);
    text_list_free(&writer->left_out);
}

void page_data_write(const struct page *page, const char *title, const struct report *report,
                     FILE *file)
{
    const struct report_part *whole = &report->whole;
    struct page_writer writer;

    start_writer(&writer, page, file);
    writer.profile = whole->profile;
    if (writer.rows < whole->rows.count)
        vector_push(&writer.left_out,
                    text_format("The table has the %s functions with the largest totals, of %s.",
                                units_count(writer.rows).text,
                                units_count(whole->rows.count).text));

    put_heading(&writer, title);
    json_flag(&writer.json, "served", page->timeline.store);
    put_threads(&writer);
    if ((writer.profile->type->capabilities & HAS_TIMELINE) && page->timeline.tracks.count) {
        put_timeline(&writer, page, &page->timeline);
        confess_timeline(&writer, &page->timeline);
    } else {
        json_null(&writer.json, "timeline");
    }
    put_call_edges(&writer);
    put_histograms(&writer, page);
    put_names(&writer);

    json_texts(&writer.json, "left_out", &writer.left_out);
    end_writer(&writer);
}

void page_data_write_zoom(const struct page *page, const struct timeline *part, FILE *file)
{
    struct page_writer writer;

    start_writer(&writer, page, file);
    put_timeline(&writer, page, part);
    put_names(&writer);
    end_writer(&writer);
}
