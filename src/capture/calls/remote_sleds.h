/* Switches on the sleds of a process that may not make its own code writable. */
#ifndef CAPTURE_CALLS_REMOTE_SLEDS_H
#define CAPTURE_CALLS_REMOTE_SLEDS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Only for a descendant that runs as `user` with no other rights, since any process can name any
 * other. The process sees for itself whether this worked.
 */
void remote_sleds_switch_on(pid_t pid, uid_t user, uint64_t note_address);

/* Whether our own seccomp filters kill a process that makes its code writable. A child tries it. */
bool remote_sleds_are_required(void);

#endif
