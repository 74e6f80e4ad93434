/* A table for people: each column as wide as its widest cell. */
#ifndef VIEWS_RENDER_TABLE_H
#define VIEWS_RENDER_TABLE_H

#include "views/render/output.h"

struct grid_column {
    const char *title;
    bool is_left_aligned;
    size_t width;
};

struct grid_cell {
    char *text;
    char *aside; /* follows it faintly, and takes no width; or null */
};

/* All zero is an empty one. Add the columns, then the cells, row by row. */
struct grid {
    VECTOR(struct grid_column) columns;
    VECTOR(struct grid_cell) cells;
};

/* Figures are aligned to the right, and texts to the left. */
void grid_add_figure_column(struct grid *grid, const char *title);
void grid_add_text_column(struct grid *grid, const char *title);

/* Copies and escapes the text. Null stands for a figure that is not known. */
void grid_add(struct grid *grid, const char *text);

/* A function's name, and where it is defined. For the last column. */
void grid_add_function(struct grid *grid, const struct catalog *catalog, uint32_t function,
                       const char *prefix);

/* Prints it, and frees it. */
void grid_finish(struct grid *grid, const struct output *output);

#endif
