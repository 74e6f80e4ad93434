/* The BPF programs that unwind stacks and watch the scheduler, from outside. */
#ifndef CAPTURE_SAMPLES_BPF_WATCHER_H
#define CAPTURE_SAMPLES_BPF_WATCHER_H

#include "capture/perf_event/events.h"
#include "capture/samples/bpf/layout.h"

struct watch_plan {
    bool takes_samples;
    bool sees_waits;
    bool sees_calls;
    struct watch_settings settings;
};

/* What the programs read while they run. It lasts as long as they do. */
struct watch_memory {
    volatile struct watch_board *board;
    struct unwind_row *rows;
    struct listed_range *ranges;
};

struct bpf_watcher;

/* Loads and attaches what the plan needs. A failure says what the machine lacks. */
struct bpf_watcher *bpf_watcher_open(const struct watch_plan *plan, struct error *error);
void bpf_watcher_close(struct bpf_watcher *watcher);

struct watch_memory bpf_watcher_memory(const struct bpf_watcher *watcher);

/* Sends the sightings to an event of PERF_COUNT_SW_BPF_OUTPUT. */
bool bpf_watcher_send_to(struct bpf_watcher *watcher, const perf_event *output,
                         struct error *error);

/* The event's samples become sightings. */
bool bpf_watcher_take_samples(struct bpf_watcher *watcher, const perf_event *sampled,
                              struct error *error);

/* With `follows`, a process that had no list is followed from now on, and its new children. */
bool bpf_watcher_set_list(struct bpf_watcher *watcher, uint32_t pid, struct code_list list,
                          bool follows);

/* How often the kernel did not run a program, for any thread. */
uint64_t bpf_watcher_count_skipped(const struct bpf_watcher *watcher);

#endif
