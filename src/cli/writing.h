/* What the commands that turn a profile into another file share. */
#ifndef CLI_WRITING_H
#define CLI_WRITING_H

#include "cli/reading.h"

typedef bool file_writer(struct reading *reading, const void *settings, FILE *file,
                         struct error *error);

/* The file, or "-", takes its name only if `write` succeeds, and is never one that is being read.
 */
bool writing_run(struct reading *reading, const char *path, file_writer *write,
                 const void *settings, struct error *error);

/* For a command that keeps the file it replaces as .old, which must not be one that is read. */
bool writing_may_keep_old(const struct reading *reading, const char *path, struct error *error);

/* The finest that suits an open pass. Several files get none, to keep to their joint call tree. */
enum grouping writing_grouping(const struct reading *reading);

/* The names of the files that are read, in short, for the caller to free. */
char *writing_title(const struct reading *reading);

#endif
