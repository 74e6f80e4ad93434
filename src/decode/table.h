/* Every live source, and every format that can be read. Both tables end with null. */
#ifndef DECODE_TABLE_H
#define DECODE_TABLE_H

#include "capture/source.h"
#include "decode/format.h"

extern const struct source *const source_table[];

/* In the order in which they are tried: those with a magic number first. */
extern const struct format *const format_table[];

const struct source *table_find_source(const char *name, struct error *error);

/* Returns an index in format_table, or -1. */
int table_find_format(const char *name, struct error *error);

/* Their names, with commas between, for the caller to free. */
char *table_format_names(void);

#endif
