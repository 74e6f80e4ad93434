/* `sonde top`: a flat profile on the whole terminal, redrawn as it grows. */
#ifndef VIEWS_TOP_SCREEN_H
#define VIEWS_TOP_SCREEN_H

#include "analysis/tree/forest.h"
#include "analysis/tree/supplements.h"

#include <stdio.h>

enum screen_request {
    SCREEN_GO_ON,
    SCREEN_SAVE,
    SCREEN_QUIT,
};

struct screen;

/* The two files stay the caller's. Returns null if the terminal cannot do it. */
struct screen *screen_open(FILE *input, FILE *output, const char *title, struct error *error);

/* Says which tracks it shows, if there are several. */
void screen_name_tracks(struct screen *screen, const struct track_choice *choice);

/* Takes new figures, unless the user has paused it. */
void screen_update(struct screen *screen, const struct forest *forest,
                   struct supplements *supplements, uint64_t elapsed);

/* Acts on the keys that have been pressed, up to one that is the caller's business. */
enum screen_request screen_read_keys(struct screen *screen);

/* Shows a line at the bottom, until the next key. */
void screen_say(struct screen *screen, const char *text);

void screen_close(struct screen *screen);

#endif
