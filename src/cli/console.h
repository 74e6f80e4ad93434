/* Results go to standard output. Errors, warnings and progress go to standard error, from here. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "views/render/output.h"

/* Standard output, which on a terminal has a width, and colour unless NO_COLOR is set. */
struct output console_results(void);

/* The same for standard error. */
struct output console_messages(void);

/* Returns EXIT_FAILURE. */
int console_error(const struct error *error);

PRINTF_LIKE(1) void console_say(const char *format, ...);

/* The remedy may be null or empty. */
PRINTF_LIKE(2) void console_warn(const char *remedy, const char *format, ...);

/* A recording's gaps and warnings, with their remedies. */
void console_caveats(const struct catalog *catalog);

/* For a format that has no room to say which tracks it holds: says so if any is left out. */
void console_tracks(const struct track_choice *choice);

/* Shows how far some work has got, from 0 to 1, once it has proved long. Only on a terminal. */
void console_progress(const char *activity, double fraction);
void console_end_progress(void);

/* Sends messages to another file; null for standard error again. */
void console_divert(FILE *file);

#endif
