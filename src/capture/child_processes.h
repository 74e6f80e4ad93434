/* The recorded command and, for sources that follow them, the processes that it leaves behind. */
#ifndef CAPTURE_CHILD_PROCESSES_H
#define CAPTURE_CHILD_PROCESSES_H

#include "os/child.h"

/* All zero stands for no command. */
struct child_processes {
    struct child child;
    bool adopts_orphans;
    bool is_running;  /* the command itself */
    bool has_members; /* the command, or an orphan that was adopted */
    int status;       /* the command's, as wait() gives it, once it has ended */
};

/* The command is held before its exec until child_processes_release(). */
bool child_processes_start(struct child_processes *children, const struct child_plan *plan,
                           bool adopts_orphans, struct error *error);

/* Returns as child_release() does. */
int child_processes_release(struct child_processes *children, struct error *error);

/* Collects whoever has ended, without waiting. */
void child_processes_reap(struct child_processes *children);

/* Sends the command a signal, if it is still running. */
void child_processes_signal(const struct child_processes *children, int signal);

#endif
