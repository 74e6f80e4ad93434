#include "views/render/table.h"

#include "base/escape.h"

#include <inttypes.h>

#define GUTTER 2
#define BAR_WIDTH 40

static struct figure measure_figure(struct cell cell, double number)
{
    const char *sign = !cell.is_change || number == 0 ? "" : number < 0 ? "-" : "+";
    struct figure size =
        (cell.shows_unit ? figure_with_unit : figure_amount)(fabs(number), cell.unit);
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%s%.38s", sign, size.text);
    return figure;
}

static struct figure share_figure(struct cell cell, double part, double whole)
{
    struct figure figure = {"new"};

    if (!cell.is_change || whole > 0 || part == 0)
        snprintf(figure.text, sizeof(figure.text), cell.is_change ? "%+.1f%%" : "%.1f%%",
                 whole > 0 ? 100 * part / whole : 0);
    return figure;
}

struct figure table_figure(struct cell cell)
{
    struct figure figure = {"-"};
    if (!cell.is_known)
        return figure;

    switch (cell.type) {
    case CELL_COUNT:
        return units_count(cell.count);
    case CELL_AMOUNT:
        return measure_figure(cell, (double)cell.count);
    case CELL_MEASURE:
        return measure_figure(cell, cell.numbers[0]);
    case CELL_SHARE:
        return share_figure(cell, cell.numbers[0], cell.numbers[1]);
    case CELL_INTERVAL:
        snprintf(figure.text, sizeof(figure.text), "%.1f to %4.1f%%", 100 * cell.numbers[0],
                 100 * cell.numbers[1]);
        return figure;
    case CELL_FLAG:
        return cell.count ? (struct figure){"yes"} : (struct figure){"no"};
    default:
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64, cell.count);
        return figure;
    }
}

/* Escaped, for the caller to free. */
static char *text_of(const struct result *result, struct cell cell)
{
    struct spare_name spare;

    if (cell.text)
        return escape_text(cell.text, ESCAPE_PLAIN);
    if (cell.type == CELL_FUNCTION && cell.is_known)
        return escape_text(catalog_function_name(result->catalog, (uint32_t)cell.count, &spare),
                           ESCAPE_PLAIN);
    if (cell.type == CELL_BAR)
        return memset(memory_zeroed(BAR_WIDTH + 1, 1), '#',
                      (size_t)ceil(cell.numbers[0] / cell.numbers[1] * BAR_WIDTH));
    return text_copy(table_figure(cell).text);
}

/* What follows a row faintly, for the caller to free; or null. */
static char *aside_of(const struct result *result, size_t row, struct cell last)
{
    char *aside = NULL;

    if (last.type == CELL_FUNCTION && last.is_known) {
        const struct function *function = &result->catalog->functions.items[last.count];

        aside = label_of_place(result->catalog, (uint32_t)last.count);
        if (function->is_inferred)
            text_append(&aside, ", ", "extent inferred");
        if (function->is_inlined)
            text_append(&aside, ", ", "inlined");
    }
    if (result->rows.items[row].note)
        text_append(&aside, ", ", result->rows.items[row].note);
    return aside;
}

/* A column's heading and cells, as they are shown. */
struct table_column {
    text_list texts;
    size_t width;
    bool is_left_aligned;
};

static struct table_column lay_out(const struct result *result, size_t index)
{
    const struct column *column = &result->columns.items[index];
    struct table_column shown = {.is_left_aligned = column->type >= CELL_TEXT};

    vector_push(&shown.texts, escape_text(column->heading, ESCAPE_PLAIN));
    for (size_t row = 0; row < result->rows.count; row++)
        vector_push(&shown.texts, text_of(result, result_cell(result, row, index)));
    vector_each(text, &shown.texts)
        shown.width = MAX(shown.width, escape_width(*text));
    return shown;
}

static void print_cell(const struct table_column *column, size_t line, bool is_last,
                       const struct output *output)
{
    const char *text = column->texts.items[line];
    int padding = (int)(column->width - escape_width(text));

    if (!column->is_left_aligned)
        fprintf(output->file, "%*s", padding, "");
    output_put(output, line ? INK_PLAIN : INK_STRONG, text);
    if (!is_last)
        fprintf(output->file, "%*s", GUTTER + (column->is_left_aligned ? padding : 0), "");
}

void table_print(struct result result, const struct output *output)
{
    AUTO_FREE id_list indexes = result_columns(&result, IN_TABLE);
    AUTO_FREE VECTOR(struct table_column) columns = {0};

    vector_each(index, &indexes)
        vector_push(&columns, lay_out(&result, *index));

    for (size_t line = 0; indexes.count && line <= result.rows.count; line++) {
        vector_each(column, &columns)
            print_cell(column, line, column == vector_last(&columns), output);

        AUTO_FREE char *aside =
            line ? aside_of(&result, line - 1,
                            result_cell(&result, line - 1, *vector_last(&indexes)))
                 : NULL;
        if (aside) {
            fprintf(output->file, "%*s", GUTTER, "");
            output_put(output, INK_FAINT, aside);
        }
        fputc('\n', output->file);
    }

    vector_each(column, &columns)
        text_list_free(&column->texts);
    result_free(&result);
}
