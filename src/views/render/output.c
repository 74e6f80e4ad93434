#include "views/render/output.h"

#include "base/escape.h"
#include "os/files.h"

#include <inttypes.h>
#include <stdarg.h>

#define INDENT 2
#define DEEPEST_INDENT 64

/* A line that wraps is better than a name that says nothing. */
#define NARROWEST_NAME 24

void output_put(const struct output *output, enum ink ink, const char *text)
{
    static const char *const codes[] = {
        [INK_STRONG] = "\033[1m",
        [INK_FAINT] = "\033[2m",
        [INK_ALARM] = "\033[1;31m",
    };
    bool is_inked = output->has_colour && ink != INK_PLAIN;

    if (is_inked)
        fputs(codes[ink], output->file);
    escape_put(output->file, text, ESCAPE_PLAIN);
    if (is_inked)
        fputs("\033[m", output->file);
}

void output_line(const struct output *output, enum ink ink, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *line = text_format_list(format, arguments);
    va_end(arguments);

    output_put(output, ink, line);
    fputc('\n', output->file);
}

size_t output_indent(const struct output *output, size_t depth)
{
    int width = fprintf(output->file, "%*s", (int)MIN(depth, DEEPEST_INDENT) * INDENT, "");

    if (depth > DEEPEST_INDENT)
        width += fprintf(output->file, "[%zu] ", depth + 1);
    return (size_t)MAX(width, 0);
}

size_t output_room(const struct output *output, size_t taken)
{
    return output->width ? MAX(output->width - MIN(taken, output->width), NARROWEST_NAME) : 0;
}

struct figure figure_amount(double amount, enum unit unit)
{
    if (unit == UNIT_NANOSECONDS)
        return units_time(amount);
    return units_count(amount < (double)UINT64_MAX ? (uint64_t)(amount + 0.5) : UINT64_MAX);
}

struct figure figure_with_unit(double amount, enum unit unit)
{
    struct figure figure = figure_amount(amount, unit);
    size_t length = strlen(figure.text);

    if (unit != UNIT_NANOSECONDS)
        snprintf(figure.text + length, sizeof(figure.text) - length, " %s", unit_name(unit));
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%.1f%%",
             whole ? 100.0 * (double)part / (double)whole : 0);
    return figure;
}

char *label_of_place(const struct output *output, const struct catalog *catalog, uint32_t function)
{
    const struct function *entry = &catalog->functions.items[function];
    const char *module = catalog_module_name(catalog, function);
    if (!entry->file)
        return text_copy(module);

    char *label = entry->line ? text_format("%s:%" PRIu32, path_base(entry->file), entry->line)
                              : text_copy(path_base(entry->file));
    if (module && output->shows_modules)
        text_append(&label, ", ", module);
    return label;
}
