#include "views/render/table.h"

#include "base/escape.h"
#include "views/render/short_names.h"

#include <inttypes.h>

#define GUTTER 2
#define BAR_WIDTH 40
#define USEFUL_NAME_WIDTH 48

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

/* What qualifies a row's figures, for the caller to free; or null. */
static char *notes_of(const struct result *result, size_t row, struct cell last)
{
    char *notes = NULL;

    if (last.type == CELL_FUNCTION && last.is_known) {
        const struct function *function = &result->catalog->functions.items[last.count];

        if (function->is_inferred)
            text_append(&notes, ", ", "extent inferred");
        if (function->is_inlined)
            text_append(&notes, ", ", "inlined");
    }
    if (result->rows.items[row].note)
        text_append(&notes, ", ", result->rows.items[row].note);
    return notes;
}

/*
 * What follows a row faintly, for the caller to free; or null. The function's place gives way to
 * its name, of `name_width`, where the rest of the line leaves too little room for both.
 */
static char *aside_of(const struct result *result, size_t row, struct cell last, size_t taken,
                      size_t name_width, const struct output *output)
{
    AUTO_FREE char *notes = notes_of(result, row, last);
    char *aside = last.type == CELL_FUNCTION && last.is_known
                      ? label_of_place(output, result->catalog, (uint32_t)last.count)
                      : NULL;

    if (notes)
        text_append(&aside, ", ", notes);
    if (aside && output->width && !output->shows_modules &&
        name_width > output_room(output, taken + GUTTER + escape_width(aside)) &&
        taken + USEFUL_NAME_WIDTH + GUTTER + escape_width(aside) > output->width)
        text_replace(&aside, text_copy(notes));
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

/* Shortens the names in the last column, which starts after `taken`. Returns each row's aside. */
static text_list fit_last_column(const struct result *result, size_t index,
                                 struct table_column *column, size_t taken,
                                 const struct output *output)
{
    struct short_names names = {0};
    text_list asides = {0};

    for (size_t line = 1; output->width && line < column->texts.count; line++)
        short_names_add(&names, column->texts.items[line]);

    for (size_t line = 1; line < column->texts.count; line++) {
        struct cell cell = result_cell(result, line - 1, index);
        char **text = &column->texts.items[line];
        char *aside = aside_of(result, line - 1, cell, taken, escape_width(*text), output);
        size_t room = output_room(output, taken + (aside ? GUTTER + escape_width(aside) : 0));

        if (room && (cell.type == CELL_FUNCTION || cell.is_name))
            text_replace(text, short_names_fit(&names, *text, room));
        vector_push(&asides, aside);
    }
    short_names_free(&names);
    return asides;
}

void table_print(struct result result, const struct output *output)
{
    AUTO_FREE id_list indexes = result_columns(&result, IN_TABLE);
    AUTO_FREE VECTOR(struct table_column) columns = {0};

    vector_each(index, &indexes)
        vector_push(&columns, lay_out(&result, *index));

    size_t taken = 0;
    for (size_t i = 0; i + 1 < columns.count; i++)
        taken += columns.items[i].width + GUTTER;
    text_list asides = columns.count ? fit_last_column(&result, *vector_last(&indexes),
                                                       vector_last(&columns), taken, output)
                                     : (text_list){0};

    for (size_t line = 0; indexes.count && line <= result.rows.count; line++) {
        vector_each(column, &columns)
            print_cell(column, line, column == vector_last(&columns), output);

        const char *aside = line && line <= asides.count ? asides.items[line - 1] : NULL;
        if (aside) {
            fprintf(output->file, "%*s", GUTTER, "");
            output_put(output, INK_FAINT, aside);
        }
        fputc('\n', output->file);
    }

    vector_each(column, &columns)
        text_list_free(&column->texts);
    text_list_free(&asides);
    result_free(&result);
}
