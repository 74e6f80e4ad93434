#include "views/render/table.h"

#include "base/escape.h"

#define GUTTER 2

void grid_add_figure_column(struct grid *grid, const char *title)
{
    vector_push(&grid->columns, (struct grid_column){title, false, escape_width(title)});
}

void grid_add_text_column(struct grid *grid, const char *title)
{
    vector_push(&grid->columns, (struct grid_column){title, true, escape_width(title)});
}

void grid_add(struct grid *grid, const char *text)
{
    struct grid_column *column = &grid->columns.items[grid->cells.count % grid->columns.count];
    struct grid_cell cell = {.text = escape_text(text ? text : "-", ESCAPE_PLAIN)};

    column->width = MAX(column->width, escape_width(cell.text));
    vector_push(&grid->cells, cell);
}

void grid_add_function(struct grid *grid, const struct catalog *catalog, uint32_t function,
                       const char *prefix)
{
    struct spare_name spare;
    char *text = text_format("%s%s", prefix, catalog_function_name(catalog, function, &spare));
    char **aside;

    grid_add(grid, text);
    free(text);

    aside = &vector_last(&grid->cells)->aside;
    *aside = label_of_place(catalog, function);
    if (catalog->functions.items[function].is_inferred)
        text_append(aside, ", ", "extent inferred");
    if (catalog->functions.items[function].is_inlined)
        text_append(aside, ", ", "inlined");
}

static void print_cell(const struct grid *grid, size_t index, struct grid_cell cell, enum ink ink,
                       const struct output *output)
{
    const struct grid_column *column = &grid->columns.items[index];
    bool is_last = index + 1 == grid->columns.count;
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

void grid_finish(struct grid *grid, const struct output *output)
{
    size_t width = grid->columns.count;

    for (size_t i = 0; i < width; i++) {
        struct grid_cell title = {.text = (char *)grid->columns.items[i].title};
        print_cell(grid, i, title, INK_STRONG, output);
    }
    for (size_t i = 0; width && i < grid->cells.count; i++) {
        print_cell(grid, i % width, grid->cells.items[i], INK_PLAIN, output);
        free(grid->cells.items[i].text);
        free(grid->cells.items[i].aside);
    }
    vector_free(&grid->cells);
    vector_free(&grid->columns);
}
