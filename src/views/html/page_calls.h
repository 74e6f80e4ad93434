/*
 * For each function, a histogram of its calls' lengths, and the few longest calls in each bar. So a
 * figure can lead to a call that the timeline has merged with its neighbours.
 */
#ifndef VIEWS_HTML_PAGE_CALLS_H
#define VIEWS_HTML_PAGE_CALLS_H

#include "analysis/stats/latency.h"
#include "analysis/timeline/spans.h"

struct kept_call {
    uint64_t start;
    uint64_t end;
    uint64_t latency;
    char *text; /* or null */
    uint32_t thread;
    uint32_t depth;
    uint32_t error;
    enum span_kind kind;
};

/* The calls in one bar, or those that failed with one error. */
struct call_bar {
    uint64_t count;
    uint64_t least;          /* the latency that a call needs to be kept */
    struct kept_call *calls; /* longest first; as many as `count`, up to the limit */
};

/* As in latency_count_octaves(), bars[i] has the calls below 2^i. */
struct call_histogram {
    enum unit unit;
    bool is_interrupt;
    struct call_bar bars[LATENCY_OCTAVES];
};

/* Set the first two, and the rest to zero. */
struct page_calls {
    size_t limit; /* on the calls that a bar keeps; not 0 */
    bool is_raw;  /* the bars of system calls have the tracer's cost left in */
    VECTOR(struct call_histogram *) histograms; /* by function; null if it has none */
    VECTOR(struct call_bar) failures;
    struct map failure_indexes; /* from a function and an error to 1 + their index */
};

/* The rare part of page_calls_add(). */
void page_calls_add_slowly(struct page_calls *calls, const struct span *span, size_t octave);

/* The span must be timed. This runs for every call of a recording. */
static inline void page_calls_add(struct page_calls *calls, const struct span *span)
{
    uint64_t latency = span->latency - (calls->is_raw ? 0 : span->overhead);
    size_t octave = latency ? 64 - (size_t)__builtin_clzll(latency) : 0;
    struct call_histogram *histogram = *vector_reach(&calls->histograms, span->function);

    /* An emulator gives a handler's run twice, as a call and as an interrupt. One kind counts. */
    if (UNLIKELY(histogram && histogram->is_interrupt != (span->kind == SPAN_INTERRUPT)))
        return;

    if (LIKELY(histogram && span->latency < histogram->bars[octave].least && !span->error))
        histogram->bars[octave].count++;
    else
        page_calls_add_slowly(calls, span, octave);
}

static inline size_t page_calls_kept(const struct page_calls *calls, const struct call_bar *bar)
{
    return MIN(bar->count, calls->limit);
}

void page_calls_free(struct page_calls *calls);

#endif
