/* One perf event, opened for each thread and processor of a target. */
#ifndef CAPTURE_PERF_EVENT_EVENTS_H
#define CAPTURE_PERF_EVENT_EVENTS_H

#include "capture/target.h"
#include "model/catalog.h"

#include <linux/perf_event.h>
#include <sys/types.h>

#define PERF_EVERY_PROCESS (-1)

struct perf_target {
    pid_t pid;    /* or PERF_EVERY_PROCESS */
    id_list cpus; /* empty for all that are online */

    /* It may have descendants already. They are followed too, or else named in a warning. */
    bool is_running;
    struct catalog *catalog; /* for that warning */

    /* If this is not null and is set, it stands for `pid`, and is running. */
    const struct capture_target *chosen;
};

struct perf_instance {
    int descriptor;
    uint32_t cpu;
};

typedef VECTOR(struct perf_instance) perf_event;

/*
 * What every event that shares a ring starts from: it is disabled, inherited by new threads and
 * children, and stamps each record with its thread and time. For a command that is held before
 * its exec, add enable_on_exec.
 */
struct perf_event_attr perf_event_describe(uint32_t type, uint64_t config);

/* An event that counts nothing, and reports mappings, names, forks and exits as `like` would. */
struct perf_event_attr perf_event_describe_sideband(const struct perf_event_attr *like);

/* Whether the kernel would open it for this process. Returns 0, or an errno. */
int perf_event_try(const struct perf_event_attr *attributes);

/* Close it whether or not this succeeds. */
bool perf_event_open(perf_event *event, const struct perf_event_attr *attributes,
                     const struct perf_target *target, struct error *error);

/* Puts the cause and remedy of perf_event_open(2)'s errno into words. Returns false. */
bool perf_event_explain(int number, struct error *error);

void perf_event_enable(const perf_event *event, bool enabled);

/* Whether every thread that it followed, and all of their descendants, have ended. */
bool perf_event_has_ended(const perf_event *event);

void perf_event_close(perf_event *event);

/* Parses a list such as "0-3,8", and appends it. */
bool perf_parse_cpus(const char *text, id_list *cpus);

#endif
