/* Errors are returned, not printed: a cause, and what the user can do about it. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))

struct error {
    char cause[1024];
    char remedy[512]; /* empty if there is none */
    int number;       /* errno, if the system gave one */
};

/* Each of these returns false, so that a failing function can end in `return error_set(...)`. */
PRINTF_LIKE(2) bool error_set(struct error *error, const char *format, ...);

/* Appends errno's text to the cause. */
PRINTF_LIKE(2) bool error_set_system(struct error *error, const char *format, ...);

PRINTF_LIKE(2) bool error_advise(struct error *error, const char *format, ...);

/* Puts "CONTEXT: " in front of the cause. */
PRINTF_LIKE(2) bool error_prefix(struct error *error, const char *format, ...);

#endif
