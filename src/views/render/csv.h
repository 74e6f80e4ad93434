/* A result as RFC 4180 has it, with the columns named by their keys. What is not known is empty. */
#ifndef VIEWS_RENDER_CSV_H
#define VIEWS_RENDER_CSV_H

#include "analysis/result.h"

#include <stdio.h>

/* Frees the result. One without a header goes on from another that had the same columns. */
void csv_print(struct result result, bool has_header, FILE *file);

#endif
