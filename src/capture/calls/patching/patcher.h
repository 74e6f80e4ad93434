/*
 * `record calls --patch` and `-p`: puts the agent and the patches into a command and all that it
 * runs, or into a running process and its descendants, and takes them out again.
 */
#ifndef CAPTURE_CALLS_PATCHING_PATCHER_H
#define CAPTURE_CALLS_PATCHING_PATCHER_H

#include "capture/calls/drain.h"
#include "capture/calls/settings.h"

struct patcher;

/* The arguments must outlive it. It adds what a command needs to the environment. */
struct patcher *patcher_create(const struct calls_settings *settings,
                               const struct capture_plan *plan, struct drain *drain,
                               text_list *environment, struct error *error);
void patcher_free(struct patcher *patcher);

/* For a command that is held before its exec; and for a target. */
bool patcher_follow_command(struct patcher *patcher, pid_t pid, struct error *error);
bool patcher_attach(struct patcher *patcher, struct error *error);

/* Patches the programs that have just started. Returns false once a target has ended. */
bool patcher_serve(struct patcher *patcher);

/* These two are for the calls that uprobes see. The agent's go through the region. */
void patcher_pause(struct patcher *patcher, bool paused);
bool patcher_deliver(struct patcher *patcher, struct sink *sink, bool is_last, struct error *error);

/* The thread waits while this patches the libraries that it has loaded. */
void patcher_note_loading(struct patcher *patcher, const struct process *process, uint64_t thread);

/* The recorder's id for a process in another pid namespace; or 0. */
pid_t patcher_find_process(const struct patcher *patcher, uint64_t pid_namespace, uint64_t own_pid);

/* Gives every process its code back. The region has been closed. */
void patcher_leave(struct patcher *patcher);

/* Fails if nothing was ever patched. */
bool patcher_verify(const struct patcher *patcher, struct error *error);

#endif
