/* A table for people: each column as wide as its widest cell. */
#ifndef VIEWS_RENDER_TABLE_H
#define VIEWS_RENDER_TABLE_H

#include "views/render/output.h"

struct table_column {
    const char *title;
    bool is_left_aligned;
    size_t width;
};

struct table_cell {
    char *text;
    char *aside; /* follows it faintly, and takes no width; or null */
};

/* All zero is an empty one. Add the columns, then the cells, row by row. */
struct table {
    VECTOR(struct table_column) columns;
    VECTOR(struct table_cell) cells;
};

/* Figures are aligned to the right, and texts to the left. */
void table_add_figure_column(struct table *table, const char *title);
void table_add_text_column(struct table *table, const char *title);

/* Copies and escapes the text. Null stands for a figure that is not known. */
void table_add(struct table *table, const char *text);

/* A function's name, and where it is defined. For the last column. */
void table_add_function(struct table *table, const struct catalog *catalog, uint32_t function,
                        const char *prefix);

/* Prints it, and frees it. */
void table_finish(struct table *table, const struct output *output);

#endif
