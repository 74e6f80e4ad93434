/* Choosing system calls by name. */
#ifndef CAPTURE_SYSCALLS_NAMES_H
#define CAPTURE_SYSCALLS_NAMES_H

#include "base/vector.h"
#include "capture/syscalls/bpf/layout.h"

#define SYSCALL_CLASSES "%file, %desc, %stat, %process, %memory, %network, %signal, %ipc"

/* Each text is a list with commas, of names, numbers and classes. No texts choose every call. */
bool syscalls_choose(const text_list *lists, struct tracer_settings *settings, struct error *error);

#endif
