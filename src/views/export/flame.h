/* A flame graph as an SVG picture. It has no script, so it can go wherever an image can. */
#ifndef VIEWS_EXPORT_FLAME_H
#define VIEWS_EXPORT_FLAME_H

#include "model/catalog.h"

#include <stdio.h>

struct flame_frame {
    size_t depth; /* 1 for the outermost, and at most one more than the last frame's */
    const char *name;
    uint64_t value; /* with its callees' */

    bool has_change;
    double change;       /* from -1, which is blue, through grey to 1, which is red */
    const char *tooltip; /* shown after the name; null for the value and its share */
    bool is_wait;        /* it gets a cold colour */
};

/* Set the first three members, and the rest to zero. */
struct flame {
    const char *title;
    enum unit unit;
    uint64_t total; /* the whole width: no less than the sum of the outermost frames */

    text_list notes;
    VECTOR(struct flame_box) boxes;
    VECTOR(uint64_t) cursors; /* by depth: where the next frame starts */
    size_t rows;
    size_t open_depth; /* of the deepest frame on the current path that is drawn */
    bool has_dropped;
};

/*
 * Frames come depth first, and their texts are copied. Returns false if the frame is too narrow or
 * too deep to draw; its callees may then be skipped.
 */
bool flame_add(struct flame *flame, const struct flame_frame *frame);

/* Adds a text under the title, on as many lines as it needs. */
void flame_note(struct flame *flame, const char *text);

/* Writes it, and frees it. */
void flame_finish(struct flame *flame, FILE *file);

#endif
