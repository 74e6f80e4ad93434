#include "base/units.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Anything larger is a slip, and would overflow when added to. */
#define LARGEST_VALUE 4e18L

struct suffix {
    const char *name;
    uint64_t factor;
};

static const struct suffix time_suffixes[] = {
    {"ns", 1},     {"us", MICROSECOND}, {"µs", MICROSECOND},  {"ms", MILLISECOND},
    {"s", SECOND}, {"m", 60 * SECOND},  {"min", 60 * SECOND}, {"h", 3600 * SECOND},
    {"ticks", 1},  {"cycles", 1},       {"instructions", 1},  {"samples", 1},
    {NULL, 0},
};

static const struct suffix size_suffixes[] = {
    {"", 1},           {"B", 1},         {"K", KIBIBYTE},   {"KB", KIBIBYTE},
    {"KiB", KIBIBYTE}, {"M", MEBIBYTE},  {"MB", MEBIBYTE},  {"MiB", MEBIBYTE},
    {"G", GIBIBYTE},   {"GB", GIBIBYTE}, {"GiB", GIBIBYTE}, {"T", GIBIBYTE << 10},
    {NULL, 0},
};

static bool parse_scaled(const char *text, const struct suffix *suffixes,
                         int (*compare)(const char *, const char *), uint64_t *value)
{
    if (!isdigit((unsigned char)text[*text == '.']))
        return false;

    char *rest;
    long double number = strtold(text, &rest);
    for (const struct suffix *suffix = suffixes; suffix->name; suffix++) {
        long double scaled = number * (long double)suffix->factor;
        bool matches = compare(rest, suffix->name) == 0 || (number == 0 && !*rest);
        if (matches && scaled < LARGEST_VALUE) {
            *value = (uint64_t)(scaled + 0.5L);
            return true;
        }
    }
    return false;
}

bool units_parse_time(const char *text, uint64_t *nanoseconds, struct error *error)
{
    if (parse_scaled(text, time_suffixes, strcmp, nanoseconds))
        return true;

    error_set(error, ERROR_USAGE, "'%s' is not a time", text);
    return error_advise(error, "give a number and a unit, as in 250ms: ns, us, ms, s, m or h");
}

bool units_names_clock_time(const char *text)
{
    for (const struct suffix *suffix = time_suffixes; suffix->name; suffix++) {
        if (suffix->factor == 1 && strcmp(suffix->name, "ns") != 0 && strstr(text, suffix->name))
            return false;
    }
    return strpbrk(text, "smh");
}

bool units_parse_range(const char *text, struct time_range *range, struct error *error)
{
    const char *dots = strstr(text, "..");
    if (!dots) {
        error_set(error, ERROR_USAGE, "'%s' is not a range of time", text);
        return error_advise(error, "put two dots between its ends, as in 1s..1.5s, ..2s or 1s..");
    }

    AUTO_FREE char *start = text_copy_bytes(text, (size_t)(dots - text));
    *range = (struct time_range){0, UINT64_MAX};
    bool ok = (!*start || units_parse_time(start, &range->start, error)) &&
              (!dots[2] || units_parse_time(dots + 2, &range->end, error));
    return ok && (range->start < range->end ||
                  error_set(error, ERROR_USAGE, "'%s' ends before it starts", text));
}

bool units_parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    if (parse_scaled(text, size_suffixes, strcasecmp, bytes))
        return true;

    error_set(error, ERROR_USAGE, "'%s' is not a size", text);
    return error_advise(error, "give a number of bytes, or one with K, M or G, as in 64M");
}

bool units_parse_count(const char *text, uint64_t *count, struct error *error)
{
    char *rest;

    errno = 0;
    *count = strtoull(text, &rest, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (isdigit((unsigned char)*text) && !*rest && !errno)
        return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a whole number", text);
}

bool units_parse_percent(const char *text, double *percent, struct error *error)
{
    char *rest;

    *percent = strtod(text, &rest);
    if (rest != text && !rest[*rest == '%'] && isfinite(*percent) && *percent >= 0)
        return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a percentage, such as 0.5", text);
}

/* Three significant digits. */
static struct figure scaled_figure(double value, const char *unit)
{
    struct figure figure;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;

    snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, unit);
    return figure;
}

struct figure units_time(double nanoseconds)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    struct figure figure;

    if (nanoseconds < 1000 && nanoseconds == (int)nanoseconds) {
        snprintf(figure.text, sizeof(figure.text), "%d ns", (int)nanoseconds);
        return figure;
    }

    size_t unit = 0;
    for (; nanoseconds >= 999.5 && unit + 1 < COUNT_OF(names); unit++)
        nanoseconds /= 1000;
    return scaled_figure(nanoseconds, names[unit]);
}

struct figure units_size(uint64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB"};
    struct figure figure;

    if (bytes < KIBIBYTE) {
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64 " bytes", bytes);
        return figure;
    }

    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(names); unit++)
        value /= 1024;
    return scaled_figure(value, names[unit]);
}

struct figure units_count(uint64_t count)
{
    struct figure figure;
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

    char *next = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    *next = '\0';
    return figure;
}

struct figure units_address(uint64_t address)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "0x%jx", (uintmax_t)address);
    return figure;
}

const char *units_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
