#include "base/escape.h"

#include "base/bytes.h"

#define LAST_CHARACTER 0x10ffff
#define LONGEST_ESCAPE 16

/* Returns the length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode_character(const uint8_t *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    *character = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (text[i] & 0x3fU);
    }

    bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    bool is_in_range = *character >= smallest[length] && *character <= LAST_CHARACTER;
    return is_in_range && !is_surrogate ? length : 0;
}

/* Controls, line separators, marks that reorder what follows, and what XML forbids. */
static bool is_unprintable(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfffe ||
           character == 0xffff;
}

static void put_code(byte_buffer *output, const char *prefix, int digits, uint32_t value)
{
    char code[LONGEST_ESCAPE];
    int length = snprintf(code, sizeof(code), "%s%0*x", prefix, digits, value);

    buffer_put(output, code, (size_t)length);
}

/* Graphviz reads entities in its labels too. */
static const char *entity_of(uint32_t character, enum escape_style style)
{
    if (style != ESCAPE_XML && style != ESCAPE_DOT)
        return NULL;

    switch (character) {
    case '&':
        return "&amp;";
    case '"':
        return "&quot;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    default:
        return NULL;
    }
}

/* Returns how many bytes it took. */
static size_t put_character(byte_buffer *output, const uint8_t *text, enum escape_style style)
{
    uint32_t character;
    size_t length = decode_character(text, &character);
    bool is_json = style == ESCAPE_JSON;
    bool doubles_backslash = is_json || style == ESCAPE_DOT;
    const char *byte_prefix = doubles_backslash ? "\\\\x" : "\\x";
    const char *entity = entity_of(character, style);

    if (!length) {
        put_code(output, byte_prefix, 2, *text);
        return 1;
    }

    if (is_json && (is_unprintable(character) || (character == '<' && strchr("/!", text[1])))) {
        put_code(output, "\\u", 4, character);
    } else if (is_unprintable(character) || (style == ESCAPE_FOLDED && character == ';')) {
        for (size_t i = 0; i < length; i++)
            put_code(output, byte_prefix, 2, text[i]);
    } else if (entity) {
        buffer_put(output, entity, strlen(entity));
    } else {
        if (doubles_backslash && (character == '"' || character == '\\'))
            vector_push(output, '\\');
        if (style == ESCAPE_CSV && character == '"')
            vector_push(output, '"');
        buffer_put(output, text, length);
    }
    return length;
}

char *escape_text(const char *text, enum escape_style style)
{
    bool is_quoted = style == ESCAPE_JSON || (style == ESCAPE_CSV && strpbrk(text, ",\";"));
    byte_buffer output = {0};

    if (is_quoted)
        vector_push(&output, '"');
    if (style == ESCAPE_CSV && *text && strchr("=+-@", *text))
        vector_push(&output, '\'');
    for (const uint8_t *next = (const uint8_t *)text; *next;)
        next += put_character(&output, next, style);
    if (is_quoted)
        vector_push(&output, '"');

    vector_push(&output, '\0');
    return (char *)output.items;
}

static bool is_harmless(const char *text)
{
    for (; *text; text++) {
        if (*text < ' ' || *text > '~')
            return false;
    }
    return true;
}

void escape_put(FILE *file, const char *text, enum escape_style style)
{
    if (style == ESCAPE_PLAIN && is_harmless(text)) {
        fputs(text, file);
        return;
    }

    AUTO_FREE char *escaped = escape_text(text, style);
    fputs(escaped, file);
}

static size_t most_backticks_in_a_row(const char *text)
{
    size_t most = 0;

    while ((text = strchr(text, '`'))) {
        size_t length = strspn(text, "`");
        most = MAX(most, length);
        text += length;
    }
    return most;
}

char *escape_markdown_cell(const char *text)
{
    AUTO_FREE char *plain = escape_text(*text ? text : " ", ESCAPE_PLAIN);
    size_t inner = most_backticks_in_a_row(plain);
    AUTO_FREE char *fence = memset(memory_zeroed(inner + 2, 1), '`', inner + 1);
    AUTO_FREE byte_buffer body = {0};

    /* A bar ends the cell even in a code span, and parsers differ on a backslash before one. */
    for (const char *next = plain; *next; next++) {
        if (*next == '|')
            vector_push(&body, '\\');
        if (*next == '\\' && next[1] == '|')
            put_code(&body, "\\x", 2, '\\');
        else
            vector_push(&body, (uint8_t)*next);
    }
    vector_push(&body, '\0');

    const char *padding = inner ? " " : "";
    return text_format("%s%s%s%s%s", fence, padding, (char *)body.items, padding, fence);
}

size_t escape_width(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += ((uint8_t)*text & 0xc0) != 0x80;
    return width;
}

void escape_shorten(char *text, size_t width)
{
    for (; *text; text++) {
        if (((uint8_t)*text & 0xc0) != 0x80 && !width--)
            break;
    }
    *text = '\0';
}

static void put_word(byte_buffer *output, const char *word)
{
    bool is_quoted = !*word || strpbrk(word, " \t\n!\"#$&'()*;<>?[\\]^`{|}~");

    if (is_quoted)
        vector_push(output, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_put(output, "'\\'", 3);
        vector_push(output, (uint8_t)*word);
    }
    if (is_quoted)
        vector_push(output, '\'');
}

char *escape_command(char *const *words)
{
    byte_buffer output = {0};

    for (char *const *word = words; *word; word++) {
        if (word != words)
            vector_push(&output, ' ');
        put_word(&output, *word);
    }
    vector_push(&output, '\0');
    return (char *)output.items;
}
