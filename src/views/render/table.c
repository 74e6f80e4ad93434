#include "views/render/table.h"

#include "base/escape.h"

#define GUTTER 2

void table_add_figure_column(struct table *table, const char *title)
{
    vector_push(&table->columns, (struct table_column){title, false, escape_width(title)});
}

void table_add_text_column(struct table *table, const char *title)
{
    vector_push(&table->columns, (struct table_column){title, true, escape_width(title)});
}

void table_add(struct table *table, const char *text)
{
    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    struct table_cell cell = {.text = escape_text(text ? text : "-", ESCAPE_PLAIN)};

    column->width = MAX(column->width, escape_width(cell.text));
    vector_push(&table->cells, cell);
}

void table_add_function(struct table *table, const struct catalog *catalog, uint32_t function,
                        const char *prefix)
{
    struct spare_name spare;
    char *text = text_format("%s%s", prefix, catalog_function_name(catalog, function, &spare));
    char **aside;

    table_add(table, text);
    free(text);

    aside = &vector_last(&table->cells)->aside;
    *aside = label_of_place(catalog, function);
    if (catalog->functions.items[function].is_inferred)
        text_append(aside, ", ", "extent inferred");
    if (catalog->functions.items[function].is_inlined)
        text_append(aside, ", ", "inlined");
}

static void print_cell(const struct table *table, size_t index, struct table_cell cell,
                       enum ink ink, const struct output *output)
{
    const struct table_column *column = &table->columns.items[index];
    bool is_last = index + 1 == table->columns.count;
    int padding = (int)(column->width - escape_width(cell.text));

    if (!column->is_left_aligned)
        fprintf(output->file, "%*s", padding, "");
    output_put(output, ink, cell.text);
    if (cell.aside) {
        fprintf(output->file, "%*s", GUTTER, "");
        output_put(output, INK_FAINT, cell.aside);
    }

    if (is_last)
        fputc('\n', output->file);
    else
        fprintf(output->file, "%*s", GUTTER + (column->is_left_aligned ? padding : 0), "");
}

void table_finish(struct table *table, const struct output *output)
{
    size_t width = table->columns.count;

    for (size_t i = 0; i < width; i++) {
        struct table_cell title = {.text = (char *)table->columns.items[i].title};
        print_cell(table, i, title, INK_STRONG, output);
    }
    for (size_t i = 0; width && i < table->cells.count; i++) {
        print_cell(table, i % width, table->cells.items[i], INK_PLAIN, output);
        free(table->cells.items[i].text);
        free(table->cells.items[i].aside);
    }
    vector_free(&table->cells);
    vector_free(&table->columns);
}
