/* Copies of a tracee's pages of code, which are changed here and then written back one by one. */
#ifndef CAPTURE_CALLS_PATCHING_CODE_PAGES_H
#define CAPTURE_CALLS_PATCHING_CODE_PAGES_H

#include "base/map.h"
#include "capture/calls/patching/tracee.h"

/* Set the first member. */
struct code_pages {
    const struct tracee *tracee;
    struct map pages; /* by address */
};

/* Whether the process has these bytes there. */
bool code_pages_hold(struct code_pages *pages, uint64_t address, const uint8_t *bytes, size_t size);

/* Within one page, for which code_pages_hold() was true. */
void code_pages_change(struct code_pages *pages, uint64_t address, const uint8_t *bytes,
                       size_t size);

bool code_pages_write(const struct code_pages *pages, struct error *error);
void code_pages_free(struct code_pages *pages);

#endif
