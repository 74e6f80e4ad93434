#include "views/render/json.h"

#include "base/escape.h"

#include <assert.h>
#include <math.h>

#define INDENT 2

static void start_member(struct json *json, const char *key)
{
    struct json_level *level = &json->levels[json->depth - 1];

    if (level->has_members)
        fputs(level->is_one_line ? ", " : ",", json->file);
    if (!level->is_one_line)
        fprintf(json->file, "\n%*s", (int)json->depth * INDENT, "");
    level->has_members = true;

    if (key) {
        escape_put(json->file, key, ESCAPE_JSON);
        fputs(": ", json->file);
    }
}

static void open_level(struct json *json, const char *key, const char *brackets, bool is_one_line)
{
    assert(json->depth < JSON_DEEPEST);
    if (json->depth) {
        start_member(json, key);
        is_one_line = is_one_line || json->levels[json->depth - 1].is_one_line;
    }
    fputc(brackets[0], json->file);
    json->levels[json->depth++] = (struct json_level){brackets[1], is_one_line, false};
}

void json_begin(struct json *json, FILE *file)
{
    *json = (struct json){.file = file};
    json_open_object(json, NULL);
    json_count(json, "schema", JSON_SCHEMA);
}

void json_open_object(struct json *json, const char *key)
{
    open_level(json, key, "{}", false);
}

void json_open_array(struct json *json, const char *key)
{
    open_level(json, key, "[]", false);
}

void json_open_row(struct json *json, const char *key)
{
    open_level(json, key, "{}", true);
}

void json_open_tuple(struct json *json, const char *key)
{
    open_level(json, key, "[]", true);
}

void json_close(struct json *json)
{
    const struct json_level *level = &json->levels[--json->depth];

    if (level->has_members && !level->is_one_line)
        fprintf(json->file, "\n%*s", (int)json->depth * INDENT, "");
    fputc(level->closer, json->file);
    if (!json->depth)
        fputc('\n', json->file);
}

void json_text(struct json *json, const char *key, const char *text)
{
    start_member(json, key);
    if (text)
        escape_put(json->file, text, ESCAPE_JSON);
    else
        fputs("null", json->file);
}

void json_number(struct json *json, const char *key, double number)
{
    start_member(json, key);
    if (isfinite(number))
        fprintf(json->file, fabs(number) < 1e5 ? "%.7g" : "%.1f", number);
    else
        fputs("null", json->file);
}

void json_count(struct json *json, const char *key, uint64_t count)
{
    char digits[sizeof("18446744073709551615")];
    char *first = digits + sizeof(digits);

    /* A timeline has a million of these, and fprintf() would take most of the time to serve it. */
    do {
        *--first = (char)('0' + count % 10);
    } while (count /= 10);

    start_member(json, key);
    fwrite(first, 1, (size_t)(digits + sizeof(digits) - first), json->file);
}

void json_flag(struct json *json, const char *key, bool flag)
{
    start_member(json, key);
    fputs(flag ? "true" : "false", json->file);
}

void json_null(struct json *json, const char *key)
{
    json_text(json, key, NULL);
}

void json_verbatim(struct json *json, const char *key, const char *text)
{
    start_member(json, key);
    fputs(text, json->file);
}

void json_count_if(struct json *json, const char *key, bool is_known, uint64_t count)
{
    if (is_known)
        json_count(json, key, count);
    else
        json_null(json, key);
}

void json_interval(struct json *json, const char *key, double low, double high)
{
    if (isnan(low)) {
        json_null(json, key);
        return;
    }

    json_open_tuple(json, key);
    json_number(json, NULL, low);
    json_number(json, NULL, high);
    json_close(json);
}

void json_texts(struct json *json, const char *key, const text_list *texts)
{
    json_open_array(json, key);
    vector_each(text, texts)
        json_text(json, NULL, *text);
    json_close(json);
}
