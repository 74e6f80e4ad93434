/* Arguments and results, put the same way in every view. */
#ifndef VIEWS_RENDER_VALUES_H
#define VIEWS_RENDER_VALUES_H

#include "model/value.h"

/* A value as JSON: a number, a truth value, a text or null. The caller frees it. */
char *values_as_json(const struct value *value);

/* What the event that ends a call says, as in "= 3" or "= ENOENT"; or null. The caller frees it. */
char *values_describe_result(const struct detail *detail);

#endif
