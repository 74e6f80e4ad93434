/* System calls by number, for every source that sees them. BPF programs include this too. */
#ifndef CAPTURE_SYSCALL_NAME_H
#define CAPTURE_SYSCALL_NAME_H

#include <stdint.h>

/* A call is its number, with this bit if a 32-bit program made it on a 64-bit kernel. */
#define CALL_COMPAT (1U << 31)
#define CALL_NUMBERS 1024 /* that can be chosen one by one */

#define SYSCALL_UNKNOWN_PREFIX "syscall_"

/* As in the man pages; "syscall_NUMBER" if it is newer than the table. The caller frees it. */
char *syscall_name(uint32_t call);

#endif
