/* Child processes. None goes through a shell. */
#ifndef OS_CHILD_H
#define OS_CHILD_H

#include "base/bytes.h"

#include <signal.h>
#include <sys/types.h>

#define CHILD_NOT_EXECUTABLE 126
#define CHILD_NOT_FOUND 127

struct account {
    char *name;
    char *home;
    uid_t user;
    gid_t group;
};

bool account_find(const char *name, struct account *account, struct error *error);
void account_free(struct account *account);

struct child_plan {
    char *const *command;
    const text_list *environment;  /* NAME=VALUE settings to add, or null */
    const struct account *account; /* null to stay as we are */
    const sigset_t *signal_mask;   /* null to keep ours */
    int output;                    /* a descriptor for its standard output, or 0 to share ours */
    int complaints;                /* likewise, for its standard error */
    int input;                     /* and for its standard input */
};

struct child {
    pid_t pid;
    const char *name;
    int gate;
    int verdict;
};

/* Forks, and holds the child before its exec, so that a tracer can attach first. */
bool child_start(struct child *child, const struct child_plan *plan, struct error *error);

/* Lets it exec. Returns 0; or, having reaped it, CHILD_NOT_FOUND or CHILD_NOT_EXECUTABLE. */
int child_release(struct child *child, struct error *error);

/* Waits for a child that was released, and returns its exit code. */
int child_wait(const struct child *child);

/* Ends and reaps a child that is still held. */
void child_abandon(struct child *child);

/* A wait status as a shell reports it: the exit code, or 128 + the signal. */
int child_exit_code(int status);

/*
 * Runs a command to its end, appending what it prints to `output` unless that is null. Returns
 * its exit code. Sets the error only if it could not start, and otherwise clears it.
 */
int child_run(char *const *command, byte_buffer *output, struct error *error);

/* The same, with its complaints discarded. */
int child_run_quietly(char *const *command, byte_buffer *output);

#endif
