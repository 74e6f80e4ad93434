/* Stands in for uprobes.c in a build without BPF. None opens, so nothing else runs. */
#include "capture/calls/patching/uprobes.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct uprobes *uprobes_open(struct processes *processes, const struct host_clock *clock,
                             struct error *error)
{
    error_set(error, ERROR_NOT_BUILT, "this sonde was built without BPF");
    return NULL;
}

void uprobes_close(struct uprobes *uprobes)
{
}

bool uprobes_add(struct uprobes *uprobes, pid_t pid, const struct placed_plan *placed,
                 const struct planned_function *function, struct error *error)
{
    abort();
}

void uprobes_pause(struct uprobes *uprobes, bool paused)
{
    abort();
}

bool uprobes_deliver(struct uprobes *uprobes, struct sink *sink, bool is_last, struct error *error)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
