/*
 * Sets the files with probes that processes loaded beside those that their probes announced. What
 * is left over ran unrecorded: with no SONDE_REGION, say, or as another user.
 */
#ifndef CAPTURE_CALLS_UNRECORDED_MODULES_H
#define CAPTURE_CALLS_UNRECORDED_MODULES_H

#include "base/string_map.h"
#include "model/catalog.h"

/* All zero is an empty one. */
struct unrecorded_modules {
    struct string_map identities; /* build ids, and the paths of files that have none */
    struct string_map files;      /* by path and version: a struct loaded_file */
    struct map entries;           /* by process and file: a struct module_use */
    struct map execs; /* by process: a number for its latest exec; none if it has only forked */
    uint64_t exec_count;
};

/* A process has been made by fork, or has called exec. */
void unrecorded_modules_note_start(struct unrecorded_modules *unrecorded, uint32_t pid,
                                   bool is_exec);

/* A process has mapped code from a file. The module's build id may be missing. */
void unrecorded_modules_note_loaded(struct unrecorded_modules *unrecorded, uint32_t pid,
                                    const struct module *module);

/* `pid` is 0 if it means nothing here. A child of fork announces its parent's modules again. */
void unrecorded_modules_note_announced(struct unrecorded_modules *unrecorded, uint32_t pid,
                                       const struct module *module, bool is_forked);

/* The paths of what was loaded before a time of time_now(), and not announced. Free the list. */
text_list unrecorded_modules_absent(const struct unrecorded_modules *unrecorded, uint64_t before);

/* Forgets the processes that have ended with nothing unrecorded, and files without probes. */
void unrecorded_modules_forget_ended(struct unrecorded_modules *unrecorded);

void unrecorded_modules_free(struct unrecorded_modules *unrecorded);

#endif
