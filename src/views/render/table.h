/* A result as a table for people: each column as wide as its widest cell. */
#ifndef VIEWS_RENDER_TABLE_H
#define VIEWS_RENDER_TABLE_H

#include "analysis/result.h"
#include "views/render/output.h"

/* A cell that is neither a text nor a function, as a table shows it. */
struct figure table_figure(struct cell cell);

/* Frees the result. A function belongs in the last column, as its place follows it. */
void table_print(struct result result, const struct output *output);

#endif
