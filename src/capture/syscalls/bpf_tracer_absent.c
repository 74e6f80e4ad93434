/* Stands in for bpf_tracer.c in a build without BPF. No tracer opens, so nothing else runs. */
#include "capture/syscalls/bpf_tracer.h"
#include "config.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define UNREACHED \
    {             \
        abort();  \
    }

struct bpf_tracer *bpf_tracer_open(const struct tracer_settings *settings, uint64_t ring_size,
                                   struct error *error)
{
    error_set(error, ERROR_NOT_BUILT,
              "this sonde was built without BPF, so it cannot trace system calls");
    error_advise(error, "install %s, and build it again with -Dbpf=enabled", BPF_LACKS);
    return NULL;
}

void bpf_tracer_close(struct bpf_tracer *tracer)
{
}

/* clang-format off */
struct bpf_tracer_cost bpf_tracer_cost(const struct bpf_tracer *tracer) UNREACHED
uint64_t bpf_tracer_now(const struct bpf_tracer *tracer) UNREACHED
bool bpf_tracer_follow_child(struct bpf_tracer *tracer, pid_t pid, enum task_stage stage,
                         struct error *error) UNREACHED
bool bpf_tracer_follow_process(struct bpf_tracer *tracer, pid_t pid, struct error *error) UNREACHED
bool bpf_tracer_follow_scope(struct bpf_tracer *tracer, int cgroup, struct error *error) UNREACHED
bool bpf_tracer_follows_anyone(struct bpf_tracer *tracer) UNREACHED
void bpf_tracer_peek(struct bpf_tracer *tracer) UNREACHED
void bpf_tracer_pause(struct bpf_tracer *tracer, bool paused) UNREACHED
bool bpf_tracer_attach(struct bpf_tracer *tracer, struct error *error) UNREACHED
void bpf_tracer_detach(struct bpf_tracer *tracer) UNREACHED
void bpf_tracer_finish(struct bpf_tracer *tracer) UNREACHED
bool bpf_tracer_take_records(struct bpf_tracer *tracer,
                         void (*take)(void *context, const struct record *record),
                         void *context) UNREACHED
void bpf_tracer_take_cells(struct bpf_tracer *tracer, bool is_still, latency_cell_list *cells) UNREACHED
bool bpf_tracer_is_filling(const struct bpf_tracer *tracer) UNREACHED
struct tracer_losses bpf_tracer_take_losses(struct bpf_tracer *tracer, uint64_t *skipped) UNREACHED
    /* clang-format on */

    /* NOLINTEND(misc-unused-parameters) */
