/* The recorded command and, for sources that follow them, the processes that it leaves behind. */
#ifndef CAPTURE_CHILD_PROCESSES_H
#define CAPTURE_CHILD_PROCESSES_H

#include "os/child.h"

/* All zero is a family with no command. */
struct family {
    struct child child;
    bool adopts_orphans;
    bool is_running;  /* the command itself */
    bool has_members; /* the command, or an orphan that was adopted */
    int status;       /* the command's, as wait() gives it, once it has ended */
};

/* The command is held before its exec until family_release(). */
bool family_start(struct family *family, const struct child_plan *plan, bool adopts_orphans,
                  struct error *error);

/* Returns as child_release() does. */
int family_release(struct family *family, struct error *error);

/* Collects whoever has ended, without waiting. */
void family_reap(struct family *family);

/* Sends the command a signal, if it is still running. */
void family_signal(const struct family *family, int signal);

#endif
