#include "views/render/markdown.h"

#include "base/escape.h"
#include "views/render/table.h"

static void print_cell(struct cell cell, FILE *file)
{
    AUTO_FREE char *name = cell.is_name ? escape_markdown_cell(cell.text) : NULL;

    fprintf(file, "| %s ", name ? name : cell.text ? cell.text : table_figure(cell).text);
}

void markdown_print(struct result result, FILE *file)
{
    AUTO_FREE id_list indexes = result_columns(&result, IN_TABLE);

    vector_each(index, &indexes)
        fprintf(file, "| %s ", result.columns.items[*index].heading);
    fputs("|\n", file);
    vector_each(index, &indexes)
        fputs(result.columns.items[*index].type >= CELL_TEXT ? "|---" : "|--:", file);
    fputs("|\n", file);

    for (size_t row = 0; row < result.rows.count; row++) {
        vector_each(index, &indexes)
            print_cell(result_cell(&result, row, *index), file);
        if (result.rows.items[row].note)
            fprintf(file, "(%s) ", result.rows.items[row].note);
        fputs("|\n", file);
    }

    fputc('\n', file);
    result_free(&result);
}
