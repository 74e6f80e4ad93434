/* A result as JSON. What is not known is null. */
#ifndef VIEWS_RENDER_JSON_RESULT_H
#define VIEWS_RENDER_JSON_RESULT_H

#include "analysis/result.h"
#include "views/render/json.h"

/* An array with an object for each row. Frees the result. */
void json_result(struct json *json, const char *key, struct result result);

/* The same, into an array that is open. */
void json_rows(struct json *json, struct result result);

/* The cells of its only row, as members of the object that is open. Frees the result. */
void json_members(struct json *json, struct result result);

/* "name", "module", "file", "line", "address" and "inferred"; and "inlined" if it is. */
void json_function(struct json *json, const struct catalog *catalog, uint32_t function);

#endif
