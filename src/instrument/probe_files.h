/* Where the probe's libraries, headers and source are: in the build folder, or installed. */
#ifndef INSTRUMENT_PROBE_FILES_H
#define INSTRUMENT_PROBE_FILES_H

#include "base/error.h"

struct probe_files {
    char *archive;
    char *preload;
    char *include_directory;
    char *source_directory;
};

/* Looks beside the running program, so that an installation can be moved. */
bool probe_files_find(struct probe_files *files, struct error *error);
void probe_files_free(struct probe_files *files);

/* The plugin that QEMU loads, likewise, for the caller to free. */
char *probe_files_find_qemu_plugin(struct error *error);

#endif
