/* Stands in for tracer.c in a build without BPF. No tracer opens, so nothing else is reached. */
#include "capture/syscalls/bpf_tracer.h"
#include "config.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define UNREACHED \
    {             \
        abort();  \
    }

struct tracer *tracer_open(const struct tracer_settings *settings, uint64_t ring_size,
                           struct error *error)
{
    error_set(error, "this sonde was built without BPF, so it cannot trace system calls");
    error_advise(error, "install %s, and build it again with -Dbpf=enabled", BPF_LACKS);
    return NULL;
}

void tracer_close(struct tracer *tracer)
{
}

/* clang-format off */
struct tracer_cost tracer_cost(const struct tracer *tracer) UNREACHED
uint64_t tracer_now(const struct tracer *tracer) UNREACHED
bool tracer_follow_child(struct tracer *tracer, pid_t pid, enum task_stage stage,
                         struct error *error) UNREACHED
bool tracer_follow_process(struct tracer *tracer, pid_t pid, struct error *error) UNREACHED
bool tracer_follows_anyone(struct tracer *tracer) UNREACHED
void tracer_peek(struct tracer *tracer) UNREACHED
void tracer_pause(struct tracer *tracer, bool paused) UNREACHED
bool tracer_attach(struct tracer *tracer, struct error *error) UNREACHED
void tracer_detach(struct tracer *tracer) UNREACHED
void tracer_finish(struct tracer *tracer) UNREACHED
bool tracer_take_records(struct tracer *tracer,
                         void (*take)(void *context, const struct record *record),
                         void *context) UNREACHED
void tracer_take_cells(struct tracer *tracer, bool is_still, cell_list *cells) UNREACHED
bool tracer_is_filling(const struct tracer *tracer) UNREACHED
struct tracer_losses tracer_take_losses(struct tracer *tracer, uint64_t *skipped) UNREACHED
    /* clang-format on */

    /* NOLINTEND(misc-unused-parameters) */
