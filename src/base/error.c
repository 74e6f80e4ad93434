#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_INTO(buffer, format)                           \
    do {                                                      \
        va_list arguments;                                    \
        va_start(arguments, format);                          \
        vsnprintf(buffer, sizeof(buffer), format, arguments); \
        va_end(arguments);                                    \
    } while (0)

static void append_cause(struct error *error, const char *text)
{
    size_t used = strlen(error->cause);
    snprintf(error->cause + used, sizeof(error->cause) - used, ": %.*s",
             (int)(sizeof(error->cause) - used), text);
}

static enum error_code code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return ERROR_PERMISSION;
    case EADDRINUSE:
    case EBUSY:
        return ERROR_BUSY;
    case EDQUOT:
    case EFBIG:
    case ENOSPC:
        return ERROR_NO_SPACE;
    case ENOSYS:
    case EOPNOTSUPP:
        return ERROR_UNSUPPORTED;
    default:
        return ERROR_SYSTEM;
    }
}

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    error->code = code;
    FORMAT_INTO(error->cause, format);
    error->remedy[0] = '\0';
    error->number = 0;
    return false;
}

bool error_set_system(struct error *error, const char *format, ...)
{
    error->number = errno;
    error->code = code_of_errno(errno);
    FORMAT_INTO(error->cause, format);
    append_cause(error, strerror(error->number));
    error->remedy[0] = '\0';
    return false;
}

bool error_advise(struct error *error, const char *format, ...)
{
    FORMAT_INTO(error->remedy, format);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error inner = *error;

    FORMAT_INTO(error->cause, format);
    append_cause(error, inner.cause);
    return false;
}
