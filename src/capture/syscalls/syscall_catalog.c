#include "capture/syscalls/syscall_catalog.h"

#include "capture/syscalls/names.h"

/* A fuzzer can make up any number. */
#define MOST_NAMED_CALLS 8192

bool syscall_catalog_start(struct syscall_catalog *names, struct catalog *catalog,
                           const struct tracer_settings *settings, uint64_t ring_size,
                           struct error *error)
{
    unsigned capabilities = HAS_CALL_COUNTS | HAS_RESULTS |
                            (settings->keeps_events ? HAS_TIMELINE : 0) |
                            (catalog_find_type(catalog, TRACK_CALLS) ? HAS_HOST : 0);

    *names = (struct syscall_catalog){
        .tracer = bpf_tracer_open(settings, ring_size, error),
        .catalog = catalog,
        .type = catalog_add_type(
            catalog, track_type_timed(TRACK_SYSCALLS, "syscalls", UNIT_NANOSECONDS, capabilities)),
        .output = memory_new(struct batcher),
        .keeps_events = settings->keeps_events,
        .module = catalog_add_module(catalog, &(struct module){.path = SYSCALL_MODULE}),
    };
    if (!names->tracer)
        return false;

    struct bpf_tracer_cost cost = bpf_tracer_cost(names->tracer);
    names->type->outer_cost = (uint32_t)(cost.outside * COST_SCALE);
    if (cost.inside > 0)
        metadata_set(metadata_of(catalog), METADATA_TRACER,
                     "adds {inside_nanoseconds:.1} ns to a system call's measured time, and "
                     "{outside_nanoseconds:.1} ns around it",
                     cost.inside, cost.outside);
    else
        diagnostics_warn(
            diagnostics_of(catalog), "tracer-cost-unknown",
            "a seccomp filter kept the tracer from measuring its own cost, so that is left in");
    return true;
}

void syscall_catalog_free(struct syscall_catalog *names)
{
    bpf_tracer_close(names->tracer);
    map_free(&names->by_call);
    string_map_free(&names->by_name);
    free(names->output);
}

uint32_t syscall_catalog_function(struct syscall_catalog *names, uint32_t call)
{
    uint64_t known = map_get(&names->by_call, call);
    if (known)
        return (uint32_t)known - 1;

    bool has_room = names->by_call.count < MOST_NAMED_CALLS;
    AUTO_FREE char *name = has_room ? syscall_name(call) : text_copy("[other system calls]");
    uint64_t *named = string_map_at(&names->by_name, name);
    if (!*named)
        *named = 1 + catalog_add_function(
                         names->catalog, &(struct function){.name = name, .module = names->module});

    known = *named;
    if (has_room)
        map_put(&names->by_call, call, known);
    return (uint32_t)known - 1;
}

uint32_t syscall_catalog_add_track(struct syscall_catalog *names, uint32_t pid, uint32_t tid,
                                   const char *name)
{
    struct track track = {
        names->type, .probe_cost = (uint32_t)(bpf_tracer_cost(names->tracer).inside * COST_SCALE)};

    return catalog_add_track(names->catalog, track,
                             &(struct thread){pid, tid, *name ? (char *)name : NULL});
}

void syscall_catalog_note_losses(struct syscall_catalog *names)
{
    uint64_t skipped;
    struct tracer_losses losses = bpf_tracer_take_losses(names->tracer, &skipped);
    bool has_lost_calls = losses.calls || losses.gaps;

    if (has_lost_calls && names->keeps_events)
        diagnostics_add_gaps(
            diagnostics_of(names->catalog),
            MESSAGE("syscall-buffer-full", "the kernel's buffer of system calls was full"),
            "record fewer calls; `sonde record syscalls` has -e and --buffer, and needs no buffer "
            "without --events",
            losses.gaps, losses.calls);
    else if (has_lost_calls)
        diagnostics_add_gaps(
            diagnostics_of(names->catalog),
            MESSAGE("syscall-table-full", "the kernel's table of system calls was full"),
            "choose fewer calls with -e", losses.gaps, losses.calls);
    if (losses.tasks)
        diagnostics_add_gaps(
            diagnostics_of(names->catalog),
            MESSAGE("syscall-no-memory", "the kernel had no memory to follow a new thread"),
            "free some memory", losses.tasks, 0);
    if (skipped)
        diagnostics_add_gaps(diagnostics_of(names->catalog),
                             MESSAGE("syscall-tracer-skipped",
                                     "the kernel skipped the tracer, which it had preempted"),
                             "calls may be missing or look refused; boot with preempt=none",
                             skipped, 0);
}
