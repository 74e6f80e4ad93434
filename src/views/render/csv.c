#include "views/render/csv.h"

#include "base/escape.h"

#include <inttypes.h>

static void put_key(const struct column *column, FILE *file)
{
    if (column->type == CELL_INTERVAL)
        fprintf(file, "%s_low,%s_high", column->key, column->key);
    else
        fputs(column->key, file);
}

static void put_number(double number, int decimals, FILE *file)
{
    if (isfinite(number))
        fprintf(file, "%.*f", decimals, number);
}

static void put_cell(const struct result *result, struct cell cell, FILE *file)
{
    struct spare_name spare;

    if (cell.type == CELL_INTERVAL) {
        put_number(cell.is_known ? cell.numbers[0] : NAN, cell.decimals, file);
        fputc(',', file);
        put_number(cell.is_known ? cell.numbers[1] : NAN, cell.decimals, file);
        return;
    }
    if (!cell.is_known)
        return;

    if (cell.type == CELL_TEXT)
        escape_put(file, cell.text, ESCAPE_CSV);
    else if (cell.type == CELL_FUNCTION)
        escape_put(file, catalog_function_name(result->catalog, (uint32_t)cell.count, &spare),
                   ESCAPE_CSV);
    else if (cell.type == CELL_MEASURE)
        put_number(cell.numbers[0], cell.decimals, file);
    else if (cell.type == CELL_SHARE)
        put_number(cell.numbers[0] / cell.numbers[1], cell.decimals, file);
    else if (cell.type == CELL_FLAG)
        fputs(cell.count ? "true" : "false", file);
    else
        fprintf(file, "%" PRIu64, cell.count);
}

void csv_print(struct result result, bool has_header, FILE *file)
{
    AUTO_FREE id_list columns = result_columns(&result, IN_CSV);

    for (size_t line = !has_header; line <= result.rows.count; line++) {
        vector_each(column, &columns) {
            if (line)
                put_cell(&result, result_cell(&result, line - 1, *column), file);
            else
                put_key(&result.columns.items[*column], file);
            fputc(column == vector_last(&columns) ? '\n' : ',', file);
        }
    }
    result_free(&result);
}
