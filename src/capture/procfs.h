/* What /proc says of processes and their threads. */
#ifndef CAPTURE_PROCFS_H
#define CAPTURE_PROCFS_H

#include "base/map.h"
#include "base/vector.h"

#include <sys/types.h>

#define PROCFS_NAME_SIZE 64

struct task_status {
    char name[PROCFS_NAME_SIZE];
    pid_t process;     /* /proc answers to a thread's id too */
    pid_t own_process; /* these two as it knows them, in its own namespace */
    pid_t own_thread;
    pid_t parent;
    pid_t tracer;     /* who has it under ptrace, or 0 */
    uid_t user;       /* effective */
    uint64_t filters; /* as SONDE_FILTERS() gives them */
};

/* A whole file, for the caller to free; or null. */
PRINTF_LIKE(2) char *procfs_read(struct error *error, const char *path_format, ...);

/* False if the thread is gone, or hidden. The status is then all zero. */
bool procfs_read_status(pid_t thread, struct task_status *status);

/* False for a zombie too. A process is alive while any of its threads is. */
bool procfs_thread_is_alive(pid_t thread);
bool procfs_is_alive(pid_t pid);

/* The process that a thread belongs to; the same id, if that cannot be read. */
pid_t procfs_process_of(pid_t thread);

/* The caller frees these lists. A process that is not there has no threads. */
id_list procfs_processes(void);
id_list procfs_threads_of(pid_t pid);

/* Its children, theirs and so on, but for this process and its own. */
id_list procfs_descendants_of(pid_t pid);

/* Whether it is this process's child, or a child's, and so on. */
bool procfs_is_descendant(pid_t thread);

/* This process's namespace of process ids; 0 if that is unknown. */
uint64_t procfs_pid_namespace(void);

/* The same for any thread, and any kind, such as "mnt". */
uint64_t procfs_namespace_of(pid_t thread, const char *kind);

/* A number from /proc/sys/kernel, such as "perf_event_paranoid"; or `otherwise`. */
long procfs_kernel_setting(const char *name, long otherwise);

/* The set of a map's keys whose low 32 bits are the id of no thread, for the caller to free. */
struct map procfs_find_ended(const struct map *by_thread);

#endif
