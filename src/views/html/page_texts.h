/* What the timeline says of a frame besides its name: arguments, a result, or a handler's cycles.
 */
#ifndef VIEWS_HTML_PAGE_TEXTS_H
#define VIEWS_HTML_PAGE_TEXTS_H

#include "analysis/timeline/spans.h"

/* All zero is an empty one. */
struct page_texts {
    struct map open_calls; /* from a thread and a depth to 1 + an index in `arguments` */
    VECTOR(struct open_arguments) arguments;
};

/* Whether a batch has any call with arguments. */
bool page_texts_are_needed(const struct batch *batch);

/* Notes the arguments of a frame that starts, if it has any. */
void page_texts_begin(struct page_texts *texts, const struct span *span);

/* The text of a frame that has ended, as in `(fd=3) = 12`, for the caller to free; or null. */
char *page_texts_end(struct page_texts *texts, const struct span *span);

void page_texts_free(struct page_texts *texts);

#endif
