/*
 * What a query returns: rows of typed cells. Every renderer takes one, so a column is written once,
 * where its cell is put. Its key names it in JSON and CSV, and its heading in a table.
 */
#ifndef ANALYSIS_RESULT_H
#define ANALYSIS_RESULT_H

#include "model/catalog.h"

#include <math.h>

enum cell_type {
    CELL_COUNT,
    CELL_ID,       /* a count whose digits are not grouped */
    CELL_AMOUNT,   /* a count of a unit */
    CELL_MEASURE,  /* a real number of a unit */
    CELL_SHARE,    /* a part of a whole */
    CELL_INTERVAL, /* two bounds; a table shows them as shares */
    CELL_FLAG,

    /* A table aligns these to the left. */
    CELL_TEXT,
    CELL_FUNCTION,
    CELL_BAR, /* a share, drawn */

    /* Only JSON has these. */
    CELL_LIST,
    CELL_TALLY, /* a list of names and counts, as one object */
};

struct cell {
    uint8_t type;     /* an enum cell_type */
    uint8_t unit;     /* an enum unit */
    uint8_t decimals; /* in CSV */
    bool is_known;
    bool is_change;  /* a table shows its sign */
    bool shows_unit; /* even if that is not a time */
    bool is_name;    /* a text that a table may shorten, as it does a function */
    uint16_t column;

    union {
        uint64_t count; /* or an id, a flag or a function */
        double numbers[2];
        struct result *list;
    };
    const char *text; /* of a cell of any other type: what a table shows instead */
};

enum result_format {
    IN_TABLE = 1,
    IN_JSON = 2,
    IN_CSV = 4,
};

struct column {
    const char *key; /* in JSON, "self.before" is a member of the object "self" */
    const char *heading;
    enum cell_type type;
    unsigned formats;
};

struct result_row {
    size_t first_cell;
    char *note; /* follows the row in a table; or null */
};

/* Set the first three members, and the rest to zero. */
struct result {
    const struct catalog *catalog;

    /*
     * JSON has cells in the order in which they were put. These give another: keys, or else
     * headings, with spaces between. "*" stands for all the others, and null for "*".
     */
    const char *table_order;
    const char *csv_order;

    VECTOR(struct column) columns;
    VECTOR(struct result_row) rows;
    VECTOR(struct cell) cells;
};

static inline struct cell cell_count(uint64_t count)
{
    return (struct cell){CELL_COUNT, .is_known = true, .count = count};
}

static inline struct cell cell_id(uint64_t id)
{
    return (struct cell){CELL_ID, .is_known = true, .count = id};
}

static inline struct cell cell_amount(uint64_t amount, enum unit unit)
{
    return (struct cell){CELL_AMOUNT, (uint8_t)unit, .is_known = true, .count = amount};
}

/* A number that is not finite is not known. */
static inline struct cell cell_measure(double number, enum unit unit)
{
    return (struct cell){CELL_MEASURE, (uint8_t)unit, 1, isfinite(number), .numbers = {number}};
}

static inline struct cell cell_share(double part, double whole)
{
    return (struct cell){CELL_SHARE, 0, 6, isfinite(part), .numbers = {part, whole}};
}

static inline struct cell cell_bar(double part, double whole)
{
    return (struct cell){CELL_BAR, .is_known = true, .numbers = {part, whole}};
}

static inline struct cell cell_interval(double low, double high)
{
    return (struct cell){CELL_INTERVAL, 0, 6, !isnan(low), .numbers = {low, high}};
}

static inline struct cell cell_flag(bool flag)
{
    return (struct cell){CELL_FLAG, .is_known = true, .count = flag};
}

/* Null is not known. */
static inline struct cell cell_text(const char *text)
{
    return (struct cell){CELL_TEXT, .is_known = text, .text = text};
}

/* Of a function that is in no catalog. */
static inline struct cell cell_name(const char *name)
{
    return (struct cell){CELL_TEXT, .is_known = true, .is_name = true, .text = name};
}

static inline struct cell cell_function(uint32_t function)
{
    return (struct cell){CELL_FUNCTION, .is_known = true, .count = function};
}

/* Takes over the list. It must be put in a result. */
struct cell cell_list(enum cell_type type, struct result list);

static inline struct cell cell_if(bool is_known, struct cell cell)
{
    cell.is_known &= is_known;
    return cell;
}

static inline struct cell cell_as_change(struct cell cell)
{
    cell.is_change = true;
    return cell;
}

static inline struct cell cell_with_unit(struct cell cell)
{
    cell.shows_unit = true;
    return cell;
}

void result_add_row(struct result *result);

/*
 * Adds a cell to the last row, and copies its text. With no key it is only in a table, and with no
 * heading it is not. Before the first row this only adds the column, for a result that stays empty.
 */
void result_put(struct result *result, const char *key, const char *heading, struct cell cell);

/* The same, for a cell that is only in JSON, or only in CSV. */
void result_put_in(struct result *result, enum result_format format, const char *key,
                   struct cell cell);

/* Adds a few words to the last row's note. */
PRINTF_LIKE(2) void result_note(struct result *result, const char *format, ...);

/* `cell` is a pointer to each of a row's in turn. */
#define result_each_cell(cell, result, row)                                                      \
    for (const struct cell *cell = (result)->cells.items + (result)->rows.items[row].first_cell, \
                           *past = result_row_end(result, row);                                  \
         cell < past; cell++)

const struct cell *result_row_end(const struct result *result, size_t row);

/* The indexes of a table's or a CSV file's columns, in order. The caller frees the list. */
id_list result_columns(const struct result *result, enum result_format format);

/* By its column's index, or key. If the row has no such cell, it is one that is not known. */
struct cell result_cell(const struct result *result, size_t row, size_t column);
struct cell result_find(const struct result *result, size_t row, const char *key);

void result_free(struct result *result);

#endif
