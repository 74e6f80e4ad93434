#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *required(void *memory)
{
    if (!memory) {
        fputs("sonde: out of memory\n  narrow the work with --depth, --focus or --time, or allow "
              "it more\n",
              stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

void *memory_aligned(size_t alignment, size_t size)
{
    return required(aligned_alloc(alignment, size));
}

void *memory_zeroed(size_t count, size_t size)
{
    return required(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return required(reallocarray(memory, count ? count : 1, size));
}

char *text_copy(const char *text)
{
    return text ? required(strdup(text)) : NULL;
}

char *text_copy_bytes(const void *bytes, size_t length)
{
    return required(strndup(length ? bytes : "", length));
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return required(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

void text_replace(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

void text_append(char **text, const char *separator, const char *addition)
{
    text_replace(text,
                 *text ? text_format("%s%s%s", *text, separator, addition) : text_copy(addition));
}
