/* What /proc says of a thread. */
#ifndef CAPTURE_PROCFS_H
#define CAPTURE_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROCFS_NAME_SIZE 64

struct task_status {
    char name[PROCFS_NAME_SIZE];
    pid_t parent;
    uid_t user;       /* effective */
    uint64_t filters; /* as SONDE_FILTERS() gives them */
};

/* False if the thread is gone, or hidden. */
bool procfs_read_status(pid_t thread, struct task_status *status);

/* Whether it is this process's child, or a child's, and so on. */
bool procfs_is_descendant(pid_t thread);

/* This process's namespace of process ids; 0 if that is unknown. */
uint64_t procfs_pid_namespace(void);

#endif
