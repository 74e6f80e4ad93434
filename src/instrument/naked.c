#include "instrument/naked.h"

#include <ctype.h>
#include <string.h>

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* One that is not closed, such as a separator of digits, ends with its line. */
static size_t quotation_length(const char *text)
{
    size_t length = 1;

    while (text[length] && text[length] != *text && text[length] != '\n')
        length += 1 + (text[length] == '\\' && text[length + 1]);
    return length + (text[length] == *text);
}

struct naked_uses naked_find_uses(const char *source)
{
    struct naked_uses uses = {0};
    bool is_in_attribute = false;
    int depth = 0;

    for (const char *next = source; *next;) {
        size_t length = word_length(next);

        if (is_word(next, length, "__attribute__") || is_word(next, length, "__attribute")) {
            is_in_attribute = true;
            depth = 0;
        } else if (is_word(next, length, "naked") || is_word(next, length, "__naked__")) {
            *(is_in_attribute && depth == 2 ? &uses.as_attribute : &uses.otherwise) = true;
            uses.as_standard_attribute |= next - source >= 5 && memcmp(next - 5, "gnu::", 5) == 0;
        } else if (*next == '"' || *next == '\'') {
            length = quotation_length(next);
        } else if (*next == '(') {
            depth++;
        } else if (*next == ')' && --depth == 0) {
            is_in_attribute = false;
        }
        next += length ? length : 1;
    }
    return uses;
}
