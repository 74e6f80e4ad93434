#include "analysis/result.h"

struct cell cell_list(enum cell_type type, struct result list)
{
    struct cell cell = {(uint8_t)type, .is_known = true, .list = memory_new(struct result)};

    *cell.list = list;
    return cell;
}

void result_add_row(struct result *result)
{
    vector_push(&result->rows, (struct result_row){result->cells.count});
}

static const char *name_of(const struct column *column)
{
    return column->key ? column->key : column->heading;
}

/* Rows put their cells in the same order, so the search starts after the last cell's column. */
static size_t reach_column(struct result *result, struct column column)
{
    size_t start = result->cells.count ? vector_last(&result->cells)->column + 1U : 0;

    for (size_t i = 0; i < result->columns.count; i++) {
        size_t index = (start + i) % result->columns.count;
        const struct column *known = &result->columns.items[index];
        if (known->formats == column.formats && strcmp(name_of(known), name_of(&column)) == 0)
            return index;
    }
    return vector_push(&result->columns, column);
}

static void put_cell(struct result *result, struct column column, struct cell cell)
{
    cell.column = (uint16_t)reach_column(result, column);
    cell.text = text_copy(cell.text);
    vector_push(&result->cells, cell);
}

void result_put(struct result *result, const char *key, const char *heading, struct cell cell)
{
    unsigned formats = (key ? IN_JSON | IN_CSV : 0) | (heading ? IN_TABLE : 0);

    if (formats)
        put_cell(result, (struct column){key, heading, cell.type, formats}, cell);
}

void result_put_in(struct result *result, enum result_format format, const char *key,
                   struct cell cell)
{
    put_cell(result, (struct column){key, NULL, cell.type, format}, cell);
}

void result_note(struct result *result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);

    text_append(&vector_last(&result->rows)->note, ", ", text);
}

const struct cell *result_row_end(const struct result *result, size_t row)
{
    bool is_last = row + 1 == result->rows.count;

    return result->cells.items +
           (is_last ? result->cells.count : result->rows.items[row + 1].first_cell);
}

/* Where a name stands in an order, or else where "*" does; or null. */
static const char *place_in(const char *order, const char *name)
{
    for (const char *word = order; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (length == strlen(name) && strncmp(word, name, length) == 0)
            return word;
        word += length;
    }
    return strchr(order, '*');
}

id_list result_columns(const struct result *result, enum result_format format)
{
    const char *order = format == IN_TABLE ? result->table_order : result->csv_order;
    id_list columns = {0};

    order = order ? order : "*";
    for (const char *place = order; *place; place++) {
        for (uint32_t i = 0; i < result->columns.count; i++) {
            const struct column *column = &result->columns.items[i];
            if (column->formats & format && place_in(order, name_of(column)) == place)
                vector_push(&columns, i);
        }
    }
    return columns;
}

struct cell result_cell(const struct result *result, size_t row, size_t column)
{
    result_each_cell(cell, result, row) {
        if (cell->column == column)
            return *cell;
    }
    return cell_text(NULL);
}

struct cell result_find(const struct result *result, size_t row, const char *key)
{
    result_each_cell(cell, result, row) {
        if (strcmp(name_of(&result->columns.items[cell->column]), key) == 0)
            return *cell;
    }
    return cell_text(NULL);
}

void result_free(struct result *result)
{
    vector_each(cell, &result->cells) {
        if (cell->type >= CELL_LIST) {
            result_free(cell->list);
            free(cell->list);
        }
        free((char *)cell->text);
    }
    vector_each(row, &result->rows)
        free(row->note);
    vector_free(&result->cells);
    vector_free(&result->rows);
    vector_free(&result->columns);
}
