/* Every live source. */
#ifndef CAPTURE_TABLE_H
#define CAPTURE_TABLE_H

#include "capture/source.h"

/* It ends with null. */
extern const struct source *const source_table[];

const struct source *source_table_find(const char *name, struct error *error);

#endif
