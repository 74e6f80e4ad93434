#include "os/text_file.h"

#include <ctype.h>
#include <endian.h>
#include <unistr.h>

#define BYTE_ORDER_MARK 0xfeff
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t\f\v"

static bool starts_with(const byte_buffer *text, const char *mark)
{
    return text->count >= strlen(mark) && memcmp(text->items, mark, strlen(mark)) == 0;
}

/* The byte order of UTF-16, or 0. With no mark, a first character from ASCII gives it away. */
static int wide_order(const byte_buffer *text)
{
    const uint8_t *start = text->items;
    bool is_long = text->count >= 4;

    if (starts_with(text, "\xff\xfe") || (is_long && start[0] && !start[1] && !start[3]))
        return LITTLE_ENDIAN;
    if (starts_with(text, "\xfe\xff") || (is_long && !start[0] && start[1] && !start[2]))
        return BIG_ENDIAN;
    return 0;
}

/* Keeps what precedes any invalid character. iconv() would need a module, in a static build too. */
static void convert(byte_buffer *text, int order)
{
    uint16_t *units = (void *)text->items;
    size_t count = text->count / sizeof(*units);

    for (size_t i = 0; order != BYTE_ORDER && i < count; i++)
        units[i] = __builtin_bswap16(units[i]);

    const uint16_t *invalid = u16_check(units, count);
    byte_buffer narrow = {0};
    vector_reserve(&narrow, 2 * text->count);
    narrow.count = narrow.capacity;
    u16_to_u8(units, invalid ? (size_t)(invalid - units) : count, narrow.items, &narrow.count);

    vector_free(text);
    *text = narrow;
}

/* Of a terminal's colour code, as in "\e[1;31m"; 0 if none starts here. */
static size_t colour_code_length(const uint8_t *text, size_t size)
{
    size_t length = 2;
    if (size <= length || text[0] != '\033' || text[1] != '[')
        return 0;

    while (length < size - 1 && (isdigit(text[length]) || text[length] == ';'))
        length++;
    return text[length] == 'm' ? length + 1 : 0;
}

/* How many bytes at the start text_normalise() leaves as they are. Most texts have no others. */
static size_t plain_length(byte_buffer *text)
{
    vector_reserve(text, 1);
    text->items[text->count] = '\0';
    return strcspn((const char *)text->items, "\r\033");
}

void text_normalise(byte_buffer *text)
{
    int order = wide_order(text);
    if (order)
        convert(text, order);

    bool is_marked = starts_with(text, "\xef\xbb\xbf");
    size_t kept = is_marked ? 0 : plain_length(text);
    for (size_t i = is_marked ? 3 : kept; i < text->count; i++) {
        uint8_t byte = text->items[i];
        size_t colour = colour_code_length(text->items + i, text->count - i);
        if (colour)
            i += colour - 1;
        else if (byte != '\r' || i + 1 == text->count || text->items[i + 1] != '\n')
            text->items[kept++] = byte == '\r' || byte == '\0' ? '\n' : byte;
    }
    text->count = kept;
    vector_push(text, '\0');
}

bool text_is_marked_wide(struct bytes start)
{
    uint64_t mark = bytes_fixed(&start, sizeof(uint16_t));
    return mark == BYTE_ORDER_MARK || mark == __builtin_bswap16(BYTE_ORDER_MARK);
}

void text_mend_spaces(char *text)
{
    char *kept = strstr(text, NO_BREAK_SPACE);
    if (!kept)
        return;

    for (const char *next = kept; *next; kept++) {
        const char *after = text_after(next, NO_BREAK_SPACE);
        *kept = after ? ' ' : *next;
        next = after ? after : next + 1;
    }
    *kept = '\0';
}

char *text_next_line(char **cursor)
{
    if (!**cursor)
        return NULL;

    char *line = *cursor + strspn(*cursor, BLANKS);
    size_t length = (size_t)(strchrnul(line, '\n') - line);
    *cursor = line + length + (line[length] == '\n');

    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}
