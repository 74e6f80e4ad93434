#include "views/html/page_calls.h"

#include "analysis/timeline/timeline.h"

static char *shorten(const char *text)
{
    size_t length = strnlen(text, TIMELINE_LONGEST_TEXT);

    while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return text_format("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

/* Of calls that are equally long, the first stay. */
static void add_to_bar(const struct page_calls *calls, struct call_bar *bar,
                       const struct span *span)
{
    size_t place = page_calls_kept(calls, bar);

    bar->count++;
    if (place < calls->limit)
        bar->calls = memory_resize(bar->calls, place + 1, sizeof(*bar->calls));
    else if (span->latency > bar->calls[--place].latency)
        free(bar->calls[place].text);
    else
        return;

    for (; place && bar->calls[place - 1].latency < span->latency; place--)
        bar->calls[place] = bar->calls[place - 1];
    bar->calls[place] = (struct kept_call){
        .start = span->start,
        .end = span->end,
        .latency = span->latency,
        .text = span->text ? shorten(span->text) : NULL,
        .thread = span->thread,
        .depth = (uint32_t)span->depth,
        .error = (uint32_t)span->error,
        .kind = span->kind,
    };
    if (bar->count >= calls->limit)
        bar->least = bar->calls[calls->limit - 1].latency + 1;
}

void page_calls_add_slowly(struct page_calls *calls, const struct span *span, size_t octave)
{
    struct call_histogram **histogram = vector_reach(&calls->histograms, span->function);

    if (!*histogram) {
        *histogram = memory_new(struct call_histogram);
        (*histogram)->unit = span->latency_unit;
        (*histogram)->is_interrupt = span->kind == SPAN_INTERRUPT;
    }
    add_to_bar(calls, &(*histogram)->bars[octave], span);

    if (span->error) {
        uint64_t key = (uint64_t)span->function << 32 | (uint32_t)span->error;
        struct call_bar empty = {0};
        size_t index = map_index(&calls->failure_indexes, key, &calls->failures, empty);
        add_to_bar(calls, &calls->failures.items[index], span);
    }
}

static void free_bar(const struct page_calls *calls, struct call_bar *bar)
{
    for (size_t i = 0; i < page_calls_kept(calls, bar); i++)
        free(bar->calls[i].text);
    free(bar->calls);
}

void page_calls_free(struct page_calls *calls)
{
    vector_each(histogram, &calls->histograms) {
        for (size_t i = 0; *histogram && i < LATENCY_OCTAVES; i++)
            free_bar(calls, &(*histogram)->bars[i]);
        free(*histogram);
    }
    vector_each(bar, &calls->failures)
        free_bar(calls, bar);
    vector_free(&calls->histograms);
    vector_free(&calls->failures);
    map_free(&calls->failure_indexes);
}
