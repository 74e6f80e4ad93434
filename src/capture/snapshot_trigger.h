/* `--snapshot-if 'FUNCTION>5ms'`: a sink that passes everything on, and notices slow calls. */
#ifndef CAPTURE_SNAPSHOT_TRIGGER_H
#define CAPTURE_SNAPSHOT_TRIGGER_H

#include "file/ring.h"

struct snapshot_condition {
    char *glob;
    uint64_t time;
    bool has_matched; /* a function, however fast */
};

typedef VECTOR(struct snapshot_condition) snapshot_condition_list;

/* A failure is wrong usage. Free the list either way. */
bool snapshot_conditions_parse(snapshot_condition_list *conditions, const text_list *texts,
                               struct error *error);
void snapshot_conditions_free(snapshot_condition_list *conditions);

/* All zero is one that never fires. */
struct snapshot_trigger {
    struct sink sink;
    struct sink *output;
    struct catalog *catalog;
    struct ring *ring;
    snapshot_condition_list conditions;
    VECTOR(uint64_t) limits; /* by function: the shortest time that is too long; 0 until known */
    VECTOR(struct watched_track) tracks;

    uint64_t left; /* snapshots that it may still ask for */
    uint64_t missed;

    /* The slowest call since the last snapshot. The ring forgets nothing while there is one. */
    bool has_fired;
    uint32_t function;
    uint64_t duration;
};

/* The conditions have been checked. Returns the sink that passes everything on to `output`. */
struct sink *snapshot_trigger_start(struct snapshot_trigger *trigger, struct catalog *catalog,
                                    const text_list *conditions, uint64_t most_snapshots,
                                    struct ring *ring, struct sink *output);

/* A snapshot has been saved, or could not be. */
void snapshot_trigger_rearm(struct snapshot_trigger *trigger);

/* Warns of the slow calls that got no snapshot, and of the conditions that named no function. */
void snapshot_trigger_finish(const struct snapshot_trigger *trigger);

void snapshot_trigger_free(struct snapshot_trigger *trigger);

#endif
