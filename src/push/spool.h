/*
 * A folder of profiles that a server has yet to accept. Each is two files: NAME.pb.gz, and
 * NAME.query, which has its labels and its time. Several threads and processes may use one folder.
 */
#ifndef PUSH_SPOOL_H
#define PUSH_SPOOL_H

#include "push/pyroscope.h"

/* All zero is one that is not open. */
struct spool {
    char *path;
    int folder;
};

/* With `may_create`, it makes the folder if that is not there. */
bool spool_open(struct spool *spool, const char *path, bool may_create, struct error *error);

/* It makes the folder anew if that has been deleted or moved. */
bool spool_add(const struct spool *spool, const char *name, const char *query, struct bytes profile,
               struct error *error);

/* In the order of their names. The caller frees the list. */
text_list spool_list(const struct spool *spool);

/*
 * False while a profile that was refused should wait. A server also refuses profiles for troubles
 * of its own, so each is offered again, whenever its age has doubled.
 */
bool spool_is_due(const struct spool *spool, const char *name);

/* Deletes a profile once it is accepted. It skips one that is gone, or being sent by another. */
enum push_outcome spool_send(const struct spool *spool, const char *name, struct pyroscope *server,
                             const _Atomic uint64_t *deadline, struct error *error);

/* With `removes_if_empty`, the folder goes too, unless there is something in it. */
void spool_close(struct spool *spool, bool removes_if_empty);

#endif
