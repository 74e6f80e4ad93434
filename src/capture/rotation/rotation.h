/*
 * `record --every`: opens the recorder's destination anew for each period. The sources run on, and
 * keep their own catalog; each event goes to the period that is open when it is delivered.
 */
#ifndef CAPTURE_ROTATION_ROTATION_H
#define CAPTURE_ROTATION_ROTATION_H

#include "capture/destination.h"
#include "capture/source.h"

struct rotation_plan {
    uint64_t period; /* or 0, for one file */

    /* Hears of each period's file once it is whole and has its name. */
    void (*take_file)(void *context, const char *path, const struct catalog *catalog);
    void *context;
};

struct rotation;

/* A failure is wrong usage. */
bool rotation_check(const struct rotation_plan *plan, const struct destination_plan *destination,
                    const struct source *source, struct error *error);

/* In place of destination_open(). Free the rotation, after the destination, whatever fails. */
struct rotation *rotation_create(const struct rotation_plan *plan, struct destination *destination,
                                 const struct destination_plan *destination_plan);
bool rotation_open(struct rotation *rotation, struct error *error);

/* In place of destination_begin(). The sink stays the same from one period to the next. */
bool rotation_begin(struct rotation *rotation, struct catalog *live, struct error *error);
struct sink *rotation_sink(struct rotation *rotation);

/* Before destination_sync(). */
bool rotation_sync(struct rotation *rotation, struct error *error);

/* In place of destination_finish(), and then destination_publish(). */
bool rotation_finish_file(struct rotation *rotation, struct error *error);
bool rotation_publish_file(struct rotation *rotation, struct error *error);

/* After those: has the source forget what it no longer needs, and opens the next period's file. */
bool rotation_advance(struct rotation *rotation, struct capture *capture, struct error *error);

/* The name that the current period's file has when it is whole. */
const char *rotation_file_name(const struct rotation *rotation);

void rotation_free(struct rotation *rotation);

#endif
