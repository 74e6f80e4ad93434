/* Times, sizes and counts, as people write and read them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "base/error.h"

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define KIBIBYTE (UINT64_C(1) << 10)
#define MEBIBYTE (UINT64_C(1) << 20)
#define GIBIBYTE (UINT64_C(1) << 30)

/* "250ms" to nanoseconds. Only zero may go without a unit. "500ticks" is a plain 500. */
bool units_parse_time(const char *text, uint64_t *nanoseconds, struct error *error);

/* From `start` up to but not including `end`. */
struct time_range {
    uint64_t start;
    uint64_t end;
};

/* "1s..1.5s", "..2s" or "1s..". The range is never empty. */
bool units_parse_range(const char *text, struct time_range *range, struct error *error);

/* Whether a time or a range is in seconds or their kin, and not in "ticks" or another count. */
bool units_names_clock_time(const char *text);

/* "64M", "1.5GiB" or "0x1000" to bytes. The multiples are binary. */
bool units_parse_size(const char *text, uint64_t *bytes, struct error *error);

/* A whole number, decimal or with 0x. */
bool units_parse_count(const char *text, uint64_t *count, struct error *error);

/* "2.5" or "2.5%"; not negative. */
bool units_parse_percent(const char *text, double *percent, struct error *error);

/* Returned by value, so that `units_time(t).text` can stand in an argument list. */
struct figure {
    char text[40];
};

struct figure units_time(double nanoseconds);
struct figure units_size(uint64_t bytes);
struct figure units_count(uint64_t count);
struct figure units_address(uint64_t address);

/* "s" unless the count is one. */
const char *units_plural(uint64_t count);

#endif
