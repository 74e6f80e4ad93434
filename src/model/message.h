/*
 * A sentence for people, with a code and typed fields for programs. Gaps, warnings and metadata are
 * all messages. Code goes by the code and the fields, and never by the text. docs/json.md lists
 * the codes; they are texts, so that those of a later release pass through this one.
 */
#ifndef MODEL_MESSAGE_H
#define MODEL_MESSAGE_H

#include "base/vector.h"

/* These numbers are stored in recordings. */
enum field_type {
    FIELD_TEXT,
    FIELD_COUNT,
    FIELD_REAL,
    FIELD_ADDRESS,
};

struct field {
    const char *name;
    enum field_type type;
    const char *text; /* empty, unless it is a FIELD_TEXT */
    union {
        uint64_t number;
        double real;
    };
};

/* It owns its texts, and those of its fields. */
struct message {
    char *code;
    char *text;
    VECTOR(struct field) fields;
};

typedef VECTOR(struct message) message_list;

/*
 * MESSAGE("file-cut", "{path} ends after {bytes:size}", path, size) makes a message from a pattern
 * and up to six values. Each pair of braces shows the next value, and with a name in it makes that
 * a field too. A whole number is shown as 12,345, unless a style follows a colon:
 *
 *     plain       12345        size   12.1 KiB
 *     hex, hex8   0x3039       time   12.3 us
 *     .2, g       %.2f, %.7g   as     the next value, a text, is shown in its place
 */
#define MESSAGE(code, ...) MESSAGE_OF(code, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define MESSAGE_OF(code, pattern, a, b, c, d, e, f, ...)                                           \
    message_make(code, pattern,                                                                    \
                 (struct field[]){FIELD_OF(a), FIELD_OF(b), FIELD_OF(c), FIELD_OF(d), FIELD_OF(e), \
                                  FIELD_OF(f)})

/* clang-format off */
#define FIELD_OF(value) \
    _Generic(value, char *: field_of_text, const char *: field_of_text, double: field_of_real, \
             default: field_of_count)(value)
/* clang-format on */

struct field field_of_text(const char *text);
struct field field_of_count(uint64_t count);
struct field field_of_real(double real);

struct message message_make(const char *code, const char *pattern, const struct field *values);
struct message message_copy(const struct message *message);

/* A copy that says which file it is about, in its text and in the field "file". */
struct message message_about_file(const struct message *message, const char *path);

/* Copies the field's texts. */
void message_add_field(struct message *message, const char *name, struct field field);

/* Null if it has no such field, or is null itself. */
const struct field *message_field(const struct message *message, const char *name);

/* Whether the codes and the fields are the same. */
bool message_is_same(const struct message *a, const struct message *b);

void message_free(struct message *message);
void message_list_free(message_list *list);

#endif
