/* The BPF programs at work: their rings, and their sightings in the form of perf's samples. */
#ifndef CAPTURE_SAMPLES_WATCH_H
#define CAPTURE_SAMPLES_WATCH_H

#include "capture/perf_event/ring_keeper.h"
#include "capture/samples/code_lists.h"
#include "capture/source.h"

struct watch {
    struct bpf_watcher *watcher;
    struct code_lists lists;
    struct perf_event_attr attributes; /* of `output`, so they tell its records from others */
    perf_event output;
    struct perf_rings rings;
    struct ring_keeper *keeper;

    const struct stack_machine *machine;
    struct perf_event_attr chained; /* these two describe the samples that are made here */
    struct perf_event_attr copied;
};

/* A sighting, taken apart. It points into its record. */
struct seen {
    struct bpf_sighting sighting;
    struct perf_origin origin;
    struct bytes words;
};

/* Null if this machine or user cannot have one. The sideband must outlive it. */
struct watch *watch_open(struct watch_plan plan, struct sideband *sideband, size_t ring_size,
                         struct error *error);
void watch_close(struct watch *watch);

/* Why watch_open() failed, as a user should be told, and the remedy. */
const char *watch_absence_cause(const struct error *absence);
const char *watch_absence_remedy(const struct error *absence);

void watch_diagnose(finding_list *findings);

/* Follows a process, and the children that it starts from now on. */
bool watch_follow(struct watch *watch, uint32_t pid);

/* Of switches, wake-ups and calls. Samples go by their own event. */
void watch_enable(struct watch *watch, bool enabled);

void watch_drain(struct watch *watch, struct perf_order *order);

/* Returns false if the record is no sighting. */
bool watch_read(const struct watch *watch, const struct perf_record *record, struct seen *seen);

/* Makes a sighting into what stack_read() takes. Returns false if it has no frames. */
bool watch_make_sample(const struct watch *watch, const struct seen *seen,
                       struct perf_record *record, struct perf_sample *sample);

/* Once its stack has been read, lists any code that the programs did not know. */
void watch_learn(struct watch *watch, const struct seen *seen);

/* Puts on record what the kernel did not see to. */
void watch_note_losses(const struct watch *watch, struct diagnostics *diagnostics);

#endif
