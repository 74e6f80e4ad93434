/*
 * Tells the BPF programs where each process's code is, and gives them its unwinding tables. It
 * learns on demand: a stack that passes through unknown code is copied and unwound here, which
 * opens that code's files, and those are then listed.
 */
#ifndef CAPTURE_SAMPLES_CODE_LISTS_H
#define CAPTURE_SAMPLES_CODE_LISTS_H

#include "capture/samples/bpf_watcher.h"
#include "decode/perf/sideband.h"

/* Set the first three members, and leave the rest zero. */
struct row_range {
    uint32_t first;
    uint32_t count;
};

struct code_lists {
    struct bpf_watcher *watcher;
    struct sideband *sideband;
    bool lists_anyone; /* and not only the processes that have been marked as followed */

    struct map tables;    /* by image, and so by build id: the first row and the count */
    struct map processes; /* by process id */
    uint32_t used_rows;
    VECTOR(struct row_range) holes; /* among those, in order: rows that are free again */
    uint32_t used_ranges;
    uint32_t version;
    uint32_t oldest_version; /* the ranges of earlier lists may have been overwritten */
};

/* For a process of which a sighting has met unknown code, or used a stale list. */
void code_lists_update(struct code_lists *lists, const struct task *task, uint32_t exec_id);

/* Takes each record but samples, before the sideband does. */
void code_lists_take(struct code_lists *lists, const struct perf_record *record);

/* Where a process's code has changed since a list was made. It is empty if none has. */
struct code_span {
    uint64_t start;
    uint64_t end;
};
struct code_span code_lists_stale(const struct code_lists *lists, uint32_t pid, uint32_t version);

/* Forgets the processes that the sideband no longer has. */
void code_lists_forget_ended(struct code_lists *lists);

/* Before an image that no process maps is closed: frees its rows. */
void code_lists_forget_image(struct code_lists *lists, const struct image *image);

void code_lists_free(struct code_lists *lists);

#endif
