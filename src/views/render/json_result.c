#include "views/render/json_result.h"

#include "base/units.h"

void json_function(struct json *json, const struct catalog *catalog, uint32_t function)
{
    const struct function *entry = &catalog->functions.items[function];
    struct spare_name spare;

    json_text(json, "name", catalog_function_name(catalog, function, &spare));
    json_text(json, "module", catalog_module_name(catalog, function));
    json_text(json, "file", entry->file);
    json_count_if(json, "line", entry->line, entry->line);
    json_text(json, "address",
              entry->address || !entry->name ? units_address(entry->address).text : NULL);
    if (entry->name)
        json_flag(json, "inferred", entry->is_inferred);
    else
        json_null(json, "inferred");
    if (entry->is_inlined)
        json_flag(json, "inlined", true);
}

static void put_tally(struct json *json, const char *key, const struct result *tally)
{
    json_open_object(json, key);
    for (size_t row = 0; row < tally->rows.count; row++)
        json_count(json, result_cell(tally, row, 0).text, result_cell(tally, row, 1).count);
    json_close(json);
}

static void put_rows(struct json *json, const struct result *result);

static void put_list(struct json *json, const char *key, const struct result *list)
{
    json_open_array(json, key);
    put_rows(json, list);
    json_close(json);
}

static void put_cell(struct json *json, const char *key, const struct result *result,
                     const struct cell *cell)
{
    if (!cell->is_known)
        json_null(json, key);
    else if (cell->type == CELL_MEASURE)
        json_number(json, key, cell->numbers[0]);
    else if (cell->type == CELL_SHARE)
        json_number(json, key, cell->numbers[0] / cell->numbers[1]);
    else if (cell->type == CELL_INTERVAL)
        json_interval(json, key, cell->numbers[0], cell->numbers[1]);
    else if (cell->type == CELL_FLAG)
        json_flag(json, key, cell->count);
    else if (cell->type == CELL_TEXT)
        json_text(json, key, cell->text);
    else if (cell->type == CELL_FUNCTION)
        json_function(json, result->catalog, (uint32_t)cell->count);
    else if (cell->type == CELL_LIST)
        put_list(json, key, cell->list);
    else if (cell->type == CELL_TALLY)
        put_tally(json, key, cell->list);
    else
        json_count(json, key, cell->count);
}

static void put_members(struct json *json, const struct result *result, size_t row)
{
    AUTO_FREE char *inner = NULL; /* the object that the last key led into */

    result_each_cell(cell, result, row) {
        const struct column *column = &result->columns.items[cell->column];
        if (!(column->formats & IN_JSON))
            continue;

        const char *dot = strchr(column->key, '.');
        char *object = dot ? text_copy_bytes(column->key, (size_t)(dot - column->key)) : NULL;
        bool stays = inner && object && strcmp(inner, object) == 0;
        if (inner && !stays)
            json_close(json);
        if (object && !stays)
            json_open_row(json, object);
        text_replace(&inner, object);
        put_cell(json, dot ? dot + 1 : column->key, result, cell);
    }
    if (inner)
        json_close(json);
}

static void put_rows(struct json *json, const struct result *result)
{
    for (size_t row = 0; row < result->rows.count; row++) {
        json_open_row(json, NULL);
        put_members(json, result, row);
        json_close(json);
    }
}

void json_rows(struct json *json, struct result result)
{
    put_rows(json, &result);
    result_free(&result);
}

void json_result(struct json *json, const char *key, struct result result)
{
    put_list(json, key, &result);
    result_free(&result);
}

void json_members(struct json *json, struct result result)
{
    put_members(json, &result, 0);
    result_free(&result);
}
