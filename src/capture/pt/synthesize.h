/* What was there before the trace began, of which the kernel's records will say nothing. */
#ifndef CAPTURE_PT_SYNTHESIZE_H
#define CAPTURE_PT_SYNTHESIZE_H

#include "base/bytes.h"
#include "symbols/image_cache.h"

#include <sys/types.h>

/* Appends records for a running process's threads and code; or for every process's. */
void pt_synthesize_processes(struct image_cache *images, pid_t pid, byte_buffer *records);

void pt_synthesize_vdso(const struct image_cache *images, byte_buffer *file);

/* Whether this user may read the kernel's code. */
bool pt_synthesize_can_read_kernel(void);

/* The kernel's symbols, and its code and its modules' as they are now. Only root can have them. */
bool pt_synthesize_kernel(struct image_cache *images, byte_buffer *symbols, byte_buffer *code,
                          struct error *error);

#endif
