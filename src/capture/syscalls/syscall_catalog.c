#include "capture/syscalls/syscall_catalog.h"

#include "base/units.h"
#include "capture/syscalls/names.h"

/* A fuzzer can make up any number. */
#define MOST_NAMED_CALLS 8192

bool scribe_start(struct scribe *scribe, struct catalog *catalog,
                  const struct tracer_settings *settings, uint64_t ring_size, struct error *error)
{
    *scribe = (struct scribe){
        .tracer = tracer_open(settings, ring_size, error),
        .catalog = catalog,
        .output = memory_new(struct batcher),
        .keeps_events = settings->keeps_events,
        .module = catalog_add_module(catalog, &(struct module){.path = "[syscalls]"}),
    };
    if (!scribe->tracer)
        return false;

    struct tracer_cost cost = tracer_cost(scribe->tracer);
    if (cost.inside > 0)
        catalog_set_fact(catalog, "tracer",
                         "adds %.1f ns to a system call's measured time, and %.1f ns around it",
                         cost.inside, cost.outside);
    else
        catalog_warn(catalog, "a seccomp filter kept the tracer from measuring its own cost, so "
                              "that is left in");
    return true;
}

void scribe_free(struct scribe *scribe)
{
    tracer_close(scribe->tracer);
    map_free(&scribe->by_call);
    map_free(&scribe->by_name);
    free(scribe->output);
}

uint32_t scribe_function(struct scribe *scribe, uint32_t call)
{
    uint64_t known = map_get(&scribe->by_call, call);
    if (known)
        return (uint32_t)known - 1;

    bool has_room = scribe->by_call.count < MOST_NAMED_CALLS;
    char *name = has_room ? syscall_name(call) : text_copy("[other system calls]");
    uint64_t key = map_key_of_text(0, name);
    known = map_get(&scribe->by_name, key);
    if (!known) {
        struct function function = {.name = name, .module = scribe->module};
        known = 1 + catalog_add_function(scribe->catalog, &function);
        map_put(&scribe->by_name, key, known);
    }

    if (has_room)
        map_put(&scribe->by_call, call, known);
    free(name);
    return (uint32_t)known - 1;
}

uint32_t scribe_add_thread(struct scribe *scribe, uint32_t pid, uint32_t tid, const char *name)
{
    struct thread thread = {
        .pid = pid,
        .tid = tid,
        .name = *name ? (char *)name : NULL,
        .probe_cost = (uint32_t)(tracer_cost(scribe->tracer).inside * COST_SCALE),
    };
    return catalog_add_thread(scribe->catalog, &thread);
}

void scribe_note_losses(struct scribe *scribe)
{
    uint64_t skipped;
    struct tracer_losses losses = tracer_take_losses(scribe->tracer, &skipped);
    bool has_lost_calls = losses.calls || losses.gaps;

    if (has_lost_calls && scribe->keeps_events)
        catalog_add_gaps(scribe->catalog, "the kernel's buffer of system calls was full",
                         "record fewer calls; `sonde record syscalls` has -e and --buffer, and "
                         "needs no buffer without --events",
                         losses.gaps, losses.calls);
    else if (has_lost_calls)
        catalog_add_gaps(scribe->catalog, "the kernel's table of system calls was full",
                         "choose fewer calls with -e", losses.gaps, losses.calls);
    if (losses.tasks)
        catalog_add_gaps(scribe->catalog, "the kernel had no memory to follow a new thread",
                         "free some memory", losses.tasks, 0);
    if (skipped)
        catalog_add_gaps(scribe->catalog, "the kernel skipped the tracer, which it had preempted",
                         "calls may be missing or look refused; boot with preempt=none", skipped,
                         0);
}
