/* A result as a table in GitHub's Markdown. */
#ifndef VIEWS_RENDER_MARKDOWN_H
#define VIEWS_RENDER_MARKDOWN_H

#include "analysis/result.h"

#include <stdio.h>

/*
 * It has the columns of table_print(), and a blank line after it. Frees the result. Whatever comes
 * from outside must be in a cell_name(), since other texts and the notes are written as they are.
 */
void markdown_print(struct result result, FILE *file);

#endif
