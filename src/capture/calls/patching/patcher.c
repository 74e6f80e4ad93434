#include "capture/calls/patching/patcher.h"

#include "capture/calls/outer_ids.h"
#include "capture/calls/patching/installation.h"
#include "capture/calls/patching/outcome.h"
#include "capture/calls/patching/roster.h"
#include "capture/calls/patching/uprobes.h"
#include "capture/calls/preload.h"
#include "capture/procfs.h"
#include "instrument/patch/values.h"
#include "os/files.h"
#include "os/time.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define TARGET_CHECK_INTERVAL (20 * MILLISECOND)

/* A process that has not been restored yet can start another. */
#define MOST_LEAVING_ROUNDS 16

#define WHY_HIDDEN "the process is no longer dumpable, so only root may change it"

struct patcher {
    struct installer installer;
    struct rosters rosters;
    const struct capture_plan *plan;
    struct descendants *descendants;
    const struct host_clock *clock;
    struct uprobes *uprobes; /* null until a function needs them */
    bool is_paused;
    char *subject; /* the command or the target, for messages */

    int listener;        /* programs connect to it as they start; or -1 */
    bool is_static;      /* the command is */
    pid_t static_child;  /* until it has been patched */
    struct map seen;     /* the ids of processes that have had patches */
    uint64_t next_check; /* of the target */

    size_t patched;
    struct error first_failure;
};

static struct diagnostics *diagnostics_for(const struct patcher *patcher)
{
    return diagnostics_of(patcher->plan->catalog);
}

static bool listen_for_programs(struct patcher *patcher, text_list *environment,
                                struct error *error)
{
    struct sockaddr_un address = {AF_UNIX};
    struct task_status own;
    int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, ":sonde-%" PRIx64,
                          patcher->installer.id);

    patcher->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (patcher->listener < 0 ||
        bind(patcher->listener, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) != 0 ||
        listen(patcher->listener, SOMAXCONN) != 0)
        return error_set_system(error, "cannot listen for the programs that are to be patched");

    procfs_read_status(getpid(), &own);
    vector_push(environment,
                text_format("SONDE_PATCHER=%" PRIu64 "%s", own.filters, address.sun_path + 1));
    return preload_add(environment, error);
}

static bool prepare_command(struct patcher *patcher, text_list *environment, struct error *error)
{
    AUTO_FREE char *path = path_of_command(patcher->plan->command[0]);

    return (!path || binaries_check_program(&patcher->installer.binaries, path, &patcher->is_static,
                                            error)) &&
           listen_for_programs(patcher, environment, error);
}

/* An empty text is a bare --args, which is for system calls. */
static void note_arguments(const struct capture_plan *plan)
{
    AUTO_FREE char *patterns = NULL;

    vector_each(text, &plan->arguments) {
        if (**text)
            text_append(&patterns, ", ", *text);
    }
    if (patterns)
        metadata_set(metadata_of(plan->catalog), METADATA_ARGUMENTS, "those of {patterns}",
                     patterns);
}

struct patcher *patcher_create(const struct calls_settings *settings,
                               const struct capture_plan *plan, struct drain *drain,
                               text_list *environment, struct error *error)
{
    struct patcher *patcher = memory_new(struct patcher);
    struct installer *installer = &patcher->installer;

    patcher->plan = plan;
    patcher->clock = drain->observer.clock;
    patcher->is_paused = plan->starts_paused;
    patcher->listener = -1;
    patcher->subject = plan->command ? text_copy(plan->command[0])
                                     : text_format("process %u", plan->target.pids.items[0]);
    patcher->descendants = drain->observer.descendants;
    patcher->descendants->is_patched = true;
    installer->region = drain->region;
    installer->binaries.processes = &drain->context.processes;
    installer->binaries.takes_probed = plan->command || !settings->patches.count;
    note_arguments(plan);

    if ((getrandom(&installer->id, sizeof(installer->id), 0) > 0 ||
         error_set_system(error, "cannot get a random number")) &&
        patch_patterns_parse(&installer->binaries.patterns, &settings->patches, error) &&
        patch_values_parse(&installer->binaries.patterns, &plan->arguments, error) &&
        agent_image_open(&installer->agent, error) &&
        (!plan->command || prepare_command(patcher, environment, error)))
        return patcher;

    patcher_free(patcher);
    return NULL;
}

static void note_outcome(struct patcher *patcher)
{
    patcher->patched =
        patch_outcome_note(&patcher->installer.binaries, patcher->installer.longest_pause);
}

static void add_uprobes(struct patcher *patcher, pid_t pid)
{
    struct installer *installer = &patcher->installer;
    struct error error;

    vector_each(placed, &installer->fresh) {
        vector_each(function, &placed->binary->plan.functions) {
            if (!function->exit_count)
                continue;

            if (!patcher->uprobes)
                patcher->uprobes =
                    uprobes_open(installer->binaries.processes, patcher->clock, &error);
            patcher_pause(patcher, patcher->is_paused);
            if (patcher->uprobes && uprobes_add(patcher->uprobes, pid, placed, function, &error))
                function->has_uprobes = true;
            else
                diagnostics_warn(
                    diagnostics_for(patcher), "no-uprobes",
                    "a function that cannot be patched got no uprobes either: {reason}",
                    error.cause);
        }
    }
    installer->fresh.count = 0;
}

void patcher_pause(struct patcher *patcher, bool paused)
{
    patcher->is_paused = paused;
    if (patcher->uprobes)
        uprobes_pause(patcher->uprobes, paused);
}

bool patcher_deliver(struct patcher *patcher, struct sink *sink, bool is_last, struct error *error)
{
    return !patcher->uprobes || uprobes_deliver(patcher->uprobes, sink, is_last, error);
}

/* One that has ended meanwhile is no loss. */
static void note_attempt(struct patcher *patcher, pid_t pid, bool ok, const struct error *error)
{
    map_put(&patcher->seen, (uint64_t)pid, true);
    descendants_note_patched(patcher->descendants, pid);
    add_uprobes(patcher, pid);
    if (ok || !procfs_is_alive(pid))
        return;

    struct task_status status;
    procfs_read_status(pid, &status);
    if (!patcher->first_failure.code)
        patcher->first_failure = *error;
    diagnostics_add_gaps(
        diagnostics_for(patcher),
        MESSAGE("process-unpatched", "{name} was not patched: {reason}", status.name, error->cause),
        error->remedy, 1, 0);
}

static void update(struct patcher *patcher, pid_t pid, pid_t loader)
{
    struct error error;

    note_attempt(patcher, pid, installation_update(&patcher->installer, pid, loader, &error),
                 &error);
}

bool patcher_follow_command(struct patcher *patcher, pid_t pid, struct error *error)
{
    patcher->static_child = patcher->is_static ? pid : 0;
    return !patcher->is_static || tracee_await_exec(pid, error);
}

static bool awaits_library(const struct binaries *binaries)
{
    vector_each(pattern, &binaries->patterns) {
        if (pattern->module && !pattern->has_found_module)
            return true;
    }
    return false;
}

bool patcher_attach(struct patcher *patcher, struct error *error)
{
    const struct capture_target *target = &patcher->plan->target;
    pid_t pid = (pid_t)target->pids.items[0];

    map_put(&patcher->seen, (uint64_t)pid, true);
    if (!installation_update(&patcher->installer, pid, 0, error))
        return false;
    add_uprobes(patcher, pid);

    AUTO_FREE id_list descendants = procfs_descendants_of(pid);
    vector_each(descendant, &descendants)
        update(patcher, (pid_t)*descendant, 0);

    note_outcome(patcher);
    return patcher->patched || awaits_library(&patcher->installer.binaries) ||
           patch_outcome_explain_nothing(&patcher->installer.binaries, patcher->subject, error);
}

/* Anyone can connect, so the caller has to be ours. It goes on when the link is closed. */
static bool serve_program(struct patcher *patcher)
{
    AUTO_CLOSE int link = accept4(patcher->listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (link >= 0 && getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        procfs_is_descendant(peer.pid))
        update(patcher, peer.pid, 0);
    return link >= 0;
}

bool patcher_serve(struct patcher *patcher)
{
    const struct capture_plan *plan = patcher->plan;
    size_t plans_used = patcher->installer.plans_used;
    struct error error;

    if (patcher->static_child)
        note_attempt(patcher, patcher->static_child,
                     installation_after_exec(&patcher->installer, patcher->static_child, &error),
                     &error);
    patcher->static_child = 0;
    if (plan->command)
        serve_program(patcher);
    if (plans_used != patcher->installer.plans_used)
        note_outcome(patcher);

    rosters_sweep(&patcher->rosters, patcher->installer.binaries.processes);
    if (plan->command || time_now() < patcher->next_check)
        return true;

    patcher->next_check = time_now() + TARGET_CHECK_INTERVAL;
    return procfs_is_alive((pid_t)plan->target.pids.items[0]);
}

void patcher_note_loading(struct patcher *patcher, const struct process *process, uint64_t thread)
{
    struct outer_ids ids = {0};
    pid_t loader =
        process->outer_pid && thread <= INT32_MAX ? outer_ids_find(&ids, process, thread) : 0;
    outer_ids_free(&ids);

    size_t plans_used = patcher->installer.plans_used;

    /* The notice says who it is from, and anything in the program could have written that. */
    if (process->outer_pid && installation_is_in(&patcher->installer, process->outer_pid))
        update(patcher, process->outer_pid, loader);
    else if (process->outer_pid && installation_is_hidden(process->outer_pid))
        diagnostics_warn(diagnostics_for(patcher), "loader-unpatched",
                         "libraries that are loaded later are not patched, as {reason}",
                         WHY_HIDDEN);
    if (plans_used != patcher->installer.plans_used)
        note_outcome(patcher);
}

/* All that may have patches. A child of fork has them with no word from anyone. */
static id_list list_family(const struct patcher *patcher)
{
    const struct capture_plan *plan = patcher->plan;
    id_list family =
        procfs_descendants_of(plan->command ? getpid() : (pid_t)plan->target.pids.items[0]);

    if (!plan->command)
        vector_insert(&family, 0, plan->target.pids.items[0]);
    map_each(slot, &patcher->seen) {
        if (!plan->command && !id_list_has(&family, (uint32_t)slot->key))
            vector_push(&family, (uint32_t)slot->key);
    }
    vector_each(process, &patcher->installer.binaries.processes->all) {
        uint32_t pid = (uint32_t)(*process)->outer_pid;
        if (!plan->command && pid && !(*process)->is_dead && !id_list_has(&family, pid))
            vector_push(&family, pid);
    }
    return family;
}

pid_t patcher_find_process(const struct patcher *patcher, uint64_t pid_namespace, uint64_t own_pid)
{
    AUTO_FREE id_list family = list_family(patcher);
    struct task_status status;

    vector_each(pid, &family) {
        if (procfs_read_status((pid_t)*pid, &status) && (uint64_t)status.own_process == own_pid &&
            procfs_namespace_of((pid_t)*pid, "pid") == pid_namespace)
            return (pid_t)*pid;
    }
    return 0;
}

static void restore(struct patcher *patcher, pid_t pid)
{
    struct error error;
    bool is_restored;

    if (installation_remove(&patcher->installer, pid, &is_restored, &error) ||
        !procfs_is_alive(pid))
        return;
    diagnostics_warn(diagnostics_for(patcher), "probe-left",
                     "process {pid:plain} {}: {reason}; to clean that up, attach again", pid,
                     is_restored ? "has its own code back, but the probe is still mapped"
                                 : "is still patched, and so a little slower",
                     error.cause);
}

static void warn_of_hidden(struct patcher *patcher)
{
    AUTO_FREE id_list known = {0};

    if (!patcher->plan->command)
        vector_push(&known, patcher->plan->target.pids.items[0]);
    vector_each(process, &patcher->installer.binaries.processes->all) {
        uint32_t pid = (uint32_t)(*process)->outer_pid;
        if (pid && !(*process)->is_dead && !id_list_has(&known, pid))
            vector_push(&known, pid);
    }

    vector_each(pid, &known) {
        if (installation_is_hidden((pid_t)*pid))
            diagnostics_warn(diagnostics_for(patcher), "probe-left",
                             "process {pid:plain} may still be patched, and so a little slower: "
                             "{reason}; to clean that up, attach as root",
                             *pid, WHY_HIDDEN);
    }
}

void patcher_leave(struct patcher *patcher)
{
    AUTO_FREE struct map tried = {0};

    if (patcher->listener >= 0)
        close(patcher->listener);
    patcher->listener = -1;

    for (size_t round = 0, before = SIZE_MAX; round < MOST_LEAVING_ROUNDS && before != tried.count;
         round++) {
        AUTO_FREE id_list family = list_family(patcher);

        before = tried.count;
        vector_each(pid, &family) {
            if (!map_get(&tried, *pid) && installation_is_in(&patcher->installer, (pid_t)*pid)) {
                map_put(&tried, *pid, true);
                restore(patcher, (pid_t)*pid);
            }
        }
    }

    note_outcome(patcher);
    if (patcher->patched) {
        patch_outcome_note_unmatched(&patcher->installer.binaries);
        warn_of_hidden(patcher);
    }
}

bool patcher_verify(const struct patcher *patcher, struct error *error)
{
    const struct binaries *binaries = &patcher->installer.binaries;

    if (patcher->patched && !binaries->processes->catalog->tracks.count)
        diagnostics_warn(diagnostics_for(patcher), "no-calls", "no patched function was called");
    if (patcher->patched)
        return true;

    if (patcher->first_failure.code) {
        *error = patcher->first_failure;
        return false;
    }
    if (patcher->seen.count)
        return patch_outcome_explain_nothing(binaries, patcher->subject, error);

    error_set(error, ERROR_TARGET, "%s did not ask to be patched as it started", patcher->subject);
    return error_advise(error, "set-id programs never do; start it first, and attach with -p");
}

void patcher_free(struct patcher *patcher)
{
    if (!patcher)
        return;

    if (patcher->listener >= 0)
        close(patcher->listener);
    uprobes_close(patcher->uprobes);
    vector_free(&patcher->installer.fresh);
    binaries_free(&patcher->installer.binaries);
    agent_image_free(&patcher->installer.agent);
    rosters_free(&patcher->rosters);
    map_free(&patcher->seen);
    free(patcher->subject);
    free(patcher);
}
