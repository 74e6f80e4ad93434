/*
 * Finds where a path to be written leads, one component at a time and holding on to each, so that
 * nobody can send it elsewhere with a symbolic link: neither beforehand, nor once it is checked.
 */
#ifndef OS_SAFE_PATH_H
#define OS_SAFE_PATH_H

#include "base/error.h"

#include <sys/types.h>

struct safe_path {
    int folder;   /* for openat() and its like */
    char *name;   /* in that folder; it need not exist */
    char *path;   /* both, for messages */
    int nofollow; /* O_NOFOLLOW; or 0 if the name stands for an open file, as /dev/stdout does */
};

/*
 * Refuses another user's link as the last component, and for root as any. If it succeeds, free the
 * result afterwards.
 */
bool safe_path_follow(struct safe_path *resolved, const char *path, struct error *error);

/* Harmless on one that is all zero. */
void safe_path_free(struct safe_path *resolved);

/* Whether sudo made us root, and this is the user who ran it. */
bool safe_path_is_invoker(uid_t user);

/* Whether this is neither root, nor our own user, nor that one. */
bool safe_path_is_foreign(uid_t owner);

#endif
