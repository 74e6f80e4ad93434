#include "views/html/page_texts.h"

#include "base/units.h"
#include "views/render/values.h"

struct open_arguments {
    uint64_t start;
    char *text; /* null once the call has ended */
};

static uint64_t key_of(const struct span *span)
{
    return (uint64_t)span->thread << 32 | span->depth;
}

bool page_texts_are_needed(const struct batch *batch)
{
    for (size_t i = 0; batch->details && i < batch->count; i++) {
        if (UNLIKELY(detail_as(event_detail(batch, &batch->events[i]), DETAIL_ARGUMENTS)))
            return true;
    }
    return false;
}

void page_texts_begin(struct page_texts *texts, const struct span *span)
{
    if (!detail_as(span->detail, DETAIL_ARGUMENTS))
        return;

    struct open_arguments none = {0};
    size_t index = map_index(&texts->open_calls, key_of(span), &texts->arguments, none);
    texts->arguments.items[index].start = span->start;
    text_replace(&texts->arguments.items[index].text, values_describe(span->detail));
}

char *page_texts_end(struct page_texts *texts, const struct span *span)
{
    if (span->kind == SPAN_INTERRUPT && span->is_timed && span->latency_unit == UNIT_CYCLES)
        return text_format("%s cycles", units_count(span->latency).text);
    if (span->kind >= SPAN_INTERRUPT)
        return NULL;

    uint64_t index = map_get(&texts->open_calls, key_of(span));
    struct open_arguments *open = index ? &texts->arguments.items[index - 1] : NULL;
    char *text = NULL;
    if (open && open->start == span->start) {
        text = open->text;
        open->text = NULL;
    }

    /* A failure's span has its error already. */
    AUTO_FREE char *result = span->error ? NULL : values_describe_result(span->detail);
    if (result)
        text_append(&text, " ", result);
    return text;
}

void page_texts_free(struct page_texts *texts)
{
    vector_each(open, &texts->arguments)
        free(open->text);
    vector_free(&texts->arguments);
    map_free(&texts->open_calls);
}
