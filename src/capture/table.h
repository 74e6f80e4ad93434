/* Every live source. */
#ifndef CAPTURE_TABLE_H
#define CAPTURE_TABLE_H

#include "capture/source.h"

extern const struct source calls_source;
extern const struct source gdb_source;
extern const struct source pt_source;
extern const struct source qemu_source;
extern const struct source rtt_source;
extern const struct source samples_source;
extern const struct source sampler_source; /* only follows, so it is not in the table */
extern const struct source swo_source;
extern const struct source syscalls_source;
extern const struct source waits_source; /* only follows too */

/* It ends with null. */
extern const struct source *const source_table[];

const struct source *source_table_find(const char *name, struct error *error);

#endif
