/*
 * Allocation that does not return null. Sizes that come from input are checked against limits
 * first, so running out of memory is the machine's state and not the input's: the program ends.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For qsort(): negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
void *memory_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);

#define memory_new(type) ((type *)memory_zeroed(1, sizeof(type)))

/*
 * Before a local variable's declaration, frees it when its block is left. The variable is a pointer
 * from malloc(); or a vector or a map, which begin with one. What their items own is not freed.
 */
#define AUTO_FREE __attribute__((cleanup(memory_free_variable)))

static inline void memory_free_variable(const void *variable)
{
    void *memory;

    memcpy(&memory, variable, sizeof(memory));
    free(memory);
}

/* Hints about the memory that is `ahead` bytes on, which need not exist. */
static inline void memory_will_read(const void *memory, size_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)memory + ahead));
}

static inline void memory_will_write(const void *memory, size_t ahead)
{
#ifdef __x86_64__ /* the builtin would only share the line; old processors ignore this */
    __asm__("prefetchw (%0)" : : "r"((uintptr_t)memory + ahead));
#else
    __builtin_prefetch((const void *)((uintptr_t)memory + ahead), 1);
#endif
}

/* Copies null as null. */
char *text_copy(const char *text);
char *text_copy_bytes(const void *bytes, size_t length);
PRINTF_LIKE(1) char *text_format(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_format_list(const char *format, va_list arguments);

/* What follows the prefix; or null, if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Frees what `*text` held, and gives it `replacement` to own. */
void text_replace(char **text, char *replacement);

/* Adds to a text, which may be null; if it is not, the separator goes between. */
void text_append(char **text, const char *separator, const char *addition);

#endif
