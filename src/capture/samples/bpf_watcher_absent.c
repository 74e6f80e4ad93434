/* Stands in for bpf_watcher.c in a build without BPF. No watcher opens, so nothing else runs. */
#include "capture/samples/bpf_watcher.h"
#include "config.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct bpf_watcher *bpf_watcher_open(const struct watch_plan *plan, struct error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "this sonde was built without BPF");
    error_advise(error, "install %s, and build it again", BPF_LACKS);
    return NULL;
}

void bpf_watcher_close(struct bpf_watcher *watcher)
{
}

struct watch_memory bpf_watcher_memory(const struct bpf_watcher *watcher)
{
    abort();
}

bool bpf_watcher_send_to(struct bpf_watcher *watcher, const perf_event *output, struct error *error)
{
    abort();
}

bool bpf_watcher_take_samples(struct bpf_watcher *watcher, const perf_event *sampled,
                              struct error *error)
{
    abort();
}

bool bpf_watcher_set_list(struct bpf_watcher *watcher, uint32_t pid, struct code_list list,
                          bool follows)
{
    abort();
}

uint64_t bpf_watcher_count_skipped(const struct bpf_watcher *watcher)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
