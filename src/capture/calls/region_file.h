/* The file behind a region: a nameless one of our own, or one that the user named. */
#ifndef CAPTURE_CALLS_REGION_FILE_H
#define CAPTURE_CALLS_REGION_FILE_H

#include "os/child.h"
#include "os/safe_path.h"

struct region_place {
    const char *directory; /* for a file of our own */
    const char *shared;    /* or else this one, which is made if there is a command to give it to */
    uint64_t offset;
    uint64_t size; /* 0 for the rest of the file; or for a new one, `usual_size` */
    uint64_t usual_size;
    bool may_create;
    bool is_inherited;             /* the command gets a descriptor, and not a path */
    const struct account *account; /* who else must be able to open it, or null */
};

struct region_file {
    int descriptor;
    int inherited; /* a copy for the command; or -1 */
    uint64_t offset;
    uint64_t size;
    char *name;              /* the value of SONDE_REGION */
    char *folder;            /* that holds it */
    struct safe_path target; /* if it has a name */
    bool is_ours;            /* we made that name, and remove it */
    bool is_exposed;         /* it was there already, and other users may open it */
};

/* The range exists afterwards, and is all zero. Close the file whether or not this succeeds. */
bool region_file_open(struct region_file *file, const struct region_place *place,
                      struct error *error);
void region_file_close(struct region_file *file);

/* Says that the buffer could not be had, with errno's reason. Returns false. */
bool region_file_fail(const struct region_place *place, struct error *error);

#endif
