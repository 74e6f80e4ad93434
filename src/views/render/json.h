/* Writes JSON as it goes. Pass a key inside an object, and null inside an array. */
#ifndef VIEWS_RENDER_JSON_H
#define VIEWS_RENDER_JSON_H

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define JSON_SCHEMA 1
#define JSON_DEEPEST 16

struct json {
    FILE *file;
    unsigned depth;
    struct json_level {
        char closer;
        bool is_one_line;
        bool has_members;
    } levels[JSON_DEEPEST];
};

/* Opens the outermost object, with its "schema". json_close() ends it like any other. */
void json_begin(struct json *json, FILE *file);

void json_open_object(struct json *json, const char *key);
void json_open_array(struct json *json, const char *key);

/* An object or an array that stays on one line, with all that is in it. */
void json_open_row(struct json *json, const char *key);
void json_open_tuple(struct json *json, const char *key);

void json_close(struct json *json);

/* A null text, and a number that is not finite, are written as null. */
void json_text(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, double number);
void json_count(struct json *json, const char *key, uint64_t count);
void json_flag(struct json *json, const char *key, bool flag);
void json_null(struct json *json, const char *key);

/* For what is JSON already. */
void json_verbatim(struct json *json, const char *key, const char *text);

/* The count if it is known, and otherwise null. */
void json_count_if(struct json *json, const char *key, bool is_known, uint64_t count);

/* The two bounds on one line; or null, if they are NAN. */
void json_interval(struct json *json, const char *key, double low, double high);

void json_texts(struct json *json, const char *key, const text_list *texts);

#endif
