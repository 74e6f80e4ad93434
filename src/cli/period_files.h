/*
 * What becomes of the files of `record --every`: --keep and --push. To push, one thread turns each
 * file into pprof in a spool, and another sends that. So the recorder waits for neither, and --keep
 * can delete a recording whose profile the server has yet to take.
 */
#ifndef CLI_PERIOD_FILES_H
#define CLI_PERIOD_FILES_H

#include "capture/recorder.h"
#include "os/kept_files.h"
#include "push/sender.h"

/* Options set the first two. Leave the rest zero. */
struct period_files {
    struct kept_files kept;
    struct pyroscope_settings push;

    uint64_t count;
    char *last; /* the name of the latest file */
    bool was_incomplete;

    struct pyroscope *server; /* null unless it pushes */
    char *service;
    char host[256];
    struct spool spool;
    struct sender sender;
    struct background_thread converter;
    text_list waiting; /* for the converter, under its lock */
};

/* Checks the options, and has the plan's rotation bring the files here. It starts no thread. */
bool period_files_open(struct period_files *files, struct recorder_plan *plan, struct error *error);

/* Once the recorder has started its command. */
void period_files_start(struct period_files *files, const char *path);

/* Gives the server a few seconds for the last profiles, and says what became of them. */
void period_files_finish(struct period_files *files, bool is_quiet);

void period_files_free(struct period_files *files);

#endif
