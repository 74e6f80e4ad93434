/* The names of system calls, and choosing calls by name. */
#ifndef CAPTURE_SYSCALLS_NAMES_H
#define CAPTURE_SYSCALLS_NAMES_H

#include "base/vector.h"
#include "capture/syscalls/bpf/layout.h"

#define SYSCALL_CLASSES "%file, %desc, %stat, %process, %memory, %network, %signal, %ipc"

/* As in the man pages; "syscall_NUMBER" if it is newer than the table. The caller frees it. */
char *syscall_name(uint32_t call);

/* Each text is a list with commas, of names, numbers and classes. No texts choose every call. */
bool syscalls_choose(const text_list *lists, struct tracer_settings *settings, struct error *error);

#endif
