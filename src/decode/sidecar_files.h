/* The files that a format reads besides the one it was given: from beside it, or from an archive.
 */
#ifndef DECODE_SIDECAR_FILES_H
#define DECODE_SIDECAR_FILES_H

#include "base/vector.h"

struct sidecar_file {
    char *name; /* with no folder */
    int descriptor;
};

/* All zero is an empty one. To open or list with a null one finds nothing. */
struct sidecar_files {
    VECTOR(struct sidecar_file) files; /* those that were asked for so far */
    bool is_sealed;                    /* these are all there are: no folder is looked at */
};

/* Opens the file of this name beside `path`. The descriptor stays the list's; -1 if there is none.
 */
int sidecar_files_open(struct sidecar_files *sidecars, const char *path, const char *name);

/* The names beside `path` that start with `prefix`, in no order, for the caller to free. */
text_list sidecar_files_list(const struct sidecar_files *sidecars, const char *path,
                             const char *prefix);

void sidecar_files_free(struct sidecar_files *sidecars);

#endif
