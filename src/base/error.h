/* Errors are returned, not printed: a code, a cause, and what the user can do about it. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))

/* For code to go by, as it never does by the wording. */
enum error_code {
    ERROR_NONE,      /* nothing failed: any text is only a remark */
    ERROR_USAGE,     /* the command line is wrong */
    ERROR_NOT_FOUND, /* a file, process, symbol or the like is not there */
    ERROR_PERMISSION,
    ERROR_BUSY,        /* something else is using it */
    ERROR_NO_SPACE,    /* on a disk */
    ERROR_MALFORMED,   /* input is damaged, or is not what it should be */
    ERROR_MISMATCH,    /* two inputs do not belong together */
    ERROR_UNSUPPORTED, /* by this machine, this kind of profile, or sonde */
    ERROR_NOT_BUILT,   /* another build of sonde could do it */
    ERROR_LIMIT,       /* one of sonde's own, or one that the user set */
    ERROR_TARGET,      /* the program, chip or server at the other end failed */
    ERROR_SYSTEM,      /* any other failure of the operating system */
};

struct error {
    enum error_code code;
    char cause[1024];
    char remedy[512]; /* empty if there is none */
    int number;       /* errno, if the system gave one */
};

/* For a caller that has no use for the reason. */
#define IGNORED_ERROR (&(struct error){0})

/* Each of these returns false, so that a failing function can end in `return error_set(...)`. */
PRINTF_LIKE(3) bool error_set(struct error *error, enum error_code code, const char *format, ...);

/* Takes the code from errno, and appends errno's text to the cause. */
PRINTF_LIKE(2) bool error_set_system(struct error *error, const char *format, ...);

PRINTF_LIKE(2) bool error_advise(struct error *error, const char *format, ...);

/* Puts "CONTEXT: " in front of the cause. */
PRINTF_LIKE(2) bool error_prefix(struct error *error, const char *format, ...);

#endif
