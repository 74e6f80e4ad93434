/* Gives each period its part of a live recording's gaps, warnings and metadata. */
#ifndef CAPTURE_ROTATION_PERIOD_NOTES_H
#define CAPTURE_ROTATION_PERIOD_NOTES_H

#include "model/preemption.h"
#include "model/recording.h"

/* What the periods so far have been given. All zero is nothing. */
struct period_notes {
    struct diagnostics given;
    struct preemption preemption;
};

/* The gaps that no period has yet, and the metadata that holds for any part of the recording. */
void period_notes_sync(struct period_notes *notes, struct catalog *live, struct catalog *period);

/* The same, and the warnings. Those come last, as a source may replace one with a later version. */
void period_notes_finish(struct period_notes *notes, struct catalog *live, struct catalog *period);

void period_notes_free(struct period_notes *notes);

#endif
