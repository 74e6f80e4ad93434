/*
 * A file that takes its name only when it is worth keeping, so that a command which fails or is
 * interrupted destroys nothing. Pipes, devices and "-" are written directly.
 */
#ifndef OS_OUTFILE_H
#define OS_OUTFILE_H

#include "os/safe_path.h"

/* For whatever holds addresses, which are nobody else's business. */
#define OUTFILE_PRIVATE 0600

struct outfile {
    int descriptor;
    char *path;              /* with symbolic links followed; null until it is open */
    struct safe_path target; /* all zero for "-" */
    char *temporary;         /* its name for now, where files cannot go without one */
    bool is_direct;
    bool is_published;
};

/*
 * Refuses a symbolic link that belongs to someone else. Under sudo, a file in a folder of the user
 * who ran it becomes theirs.
 */
bool outfile_open(struct outfile *file, const char *path, mode_t mode, struct error *error);

/* Writing may go on afterwards. With `keep_old`, a file that it replaces gets the suffix .old. */
bool outfile_publish(struct outfile *file, bool keep_old, struct error *error);

/* Discards it, unless it was published. Harmless on one that is all zero or failed to open. */
void outfile_close(struct outfile *file);

#endif
