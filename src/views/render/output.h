/* Where a view writes, and the ways of putting things that all views share. */
#ifndef VIEWS_RENDER_OUTPUT_H
#define VIEWS_RENDER_OUTPUT_H

#include "base/units.h"
#include "model/catalog.h"

#include <stdio.h>

struct output {
    FILE *file;
    bool has_colour;
    bool shows_modules; /* beside each function, even where its line is known */
    size_t width;       /* of a terminal, in columns; 0 for anything else, where names stay whole */
};

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_ALARM,
};

/* Escapes the text. */
void output_put(const struct output *output, enum ink ink, const char *text);

/* Escapes the whole line, and ends it. */
PRINTF_LIKE(3) void output_line(const struct output *output, enum ink ink, const char *format, ...);

/* Indents for a depth in a stack. Past some depth, it says the depth instead. Returns the width. */
size_t output_indent(const struct output *output, size_t depth);

/* The width for a name, on a line whose other parts take so many columns; 0 for any. */
size_t output_room(const struct output *output, size_t taken);

/* A time with its unit, or a plain count. */
struct figure figure_amount(double amount, enum unit unit);

/* The same, but a count is followed by its unit. */
struct figure figure_with_unit(double amount, enum unit unit);

struct figure figure_share(uint64_t part, uint64_t whole);

/*
 * "file.c:12", or else the module's name, or both if the output shows modules. The caller frees it.
 * Null if neither is known.
 */
char *label_of_place(const struct output *output, const struct catalog *catalog, uint32_t function);

#endif
