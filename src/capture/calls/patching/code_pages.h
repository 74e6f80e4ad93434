/* A process's pages of code: comparing them with a file's bytes, and patching them one by one. */
#ifndef CAPTURE_CALLS_PATCHING_CODE_PAGES_H
#define CAPTURE_CALLS_PATCHING_CODE_PAGES_H

#include "base/map.h"
#include "capture/calls/patching/tracee.h"
#include "instrument/patch/trampolines.h"

/* Copies of those that have been looked at. Set the first member. */
struct code_pages {
    int memory;       /* the process's, from /proc */
    struct map pages; /* by address */
};

/* Whether the process had these bytes there. */
bool code_pages_hold(struct code_pages *pages, uint64_t address, const uint8_t *bytes, size_t size);

void code_pages_free(struct code_pages *pages);

/* The patches are in order of address. It stops at a page that is not as they expect. */
bool code_pages_patch(const struct tracee *tracee, const code_patch_list *patches,
                      struct error *error);

/* What has been changed since, or was never written, is left as it is. */
bool code_pages_restore(const struct tracee *tracee, const code_patch_list *patches,
                        struct error *error);

#endif
