#include "decode/imported/line_reader.h"

#include "decode/whole_file.h"
#include "os/text_file.h"

#include <ctype.h>

#define BLOCK_SIZE (256U << 10)

void line_reader_start(struct line_reader *reader, const struct format_input *input)
{
    line_reader_free(reader);
    reader->input = *input;
}

static void normalise(struct line_reader *reader)
{
    text_normalise(&reader->text);
    text_mend_spaces((char *)reader->text.items);
    reader->next = 0;
}

void line_reader_start_on(struct line_reader *reader, struct bytes start)
{
    line_reader_free(reader);
    buffer_put(&reader->text, start.next, bytes_left(&start));
    normalise(reader);

    char *last = strrchr((char *)reader->text.items, '\n');
    if (last && bytes_left(&start) == FORMAT_SNIFF_SIZE)
        last[1] = '\0';
}

/* UTF-16 cannot be cut into lines before it is converted. */
static bool is_wide(const byte_buffer *start)
{
    return text_is_marked_wide(buffer_bytes(start)) ||
           (start->count >= 2 && (!start->items[0] || !start->items[1]));
}

/* A carriage return at the very end may be the first half of a line ending. */
static size_t whole_lines_length(const byte_buffer *text, size_t searched)
{
    for (size_t length = text->count; length > searched; length--) {
        uint8_t last = text->items[length - 1];
        if (last == '\n' || (last == '\r' && length < text->count))
            return length;
    }
    return 0;
}

/* Fills the empty text with at least one line, or with what is left of the file. */
static bool read_lines(struct line_reader *reader)
{
    const struct format_input *input = &reader->input;
    byte_buffer *text = &reader->text;

    buffer_put(text, buffer_bytes(&reader->rest).next, reader->rest.count);
    reader->rest.count = 0;
    while (reader->offset < input->size) {
        size_t searched = text->count;
        if (searched > LINE_READER_LONGEST)
            return error_set(&reader->error, ERROR_LIMIT,
                             "%s: line %s is longer than the limit of %s", input->path,
                             units_count(reader->number + 1).text,
                             units_size(LINE_READER_LONGEST).text);

        ssize_t size = file_append_from(text, input->descriptor, BLOCK_SIZE, reader->offset);
        if (size < 0)
            return error_set_system(&reader->error, "cannot read %s", input->path);
        if (!reader->offset && is_wide(text)) {
            text->count = 0;
            reader->offset = input->size;
            return whole_file_load(input, text, &reader->error);
        }

        reader->offset = size ? reader->offset + (uint64_t)size : input->size;
        size_t length = whole_lines_length(text, searched);
        if (length && reader->offset < input->size) {
            buffer_put(&reader->rest, text->items + length, text->count - length);
            text->count = length;
            break;
        }
    }
    return true;
}

char *line_reader_next(struct line_reader *reader)
{
    while (!reader->text.count || !reader->text.items[reader->next]) {
        if (reader->failed || reader->offset >= reader->input.size)
            return NULL;

        reader->text.count = 0;
        reader->failed = !read_lines(reader);
        reader->text.count = reader->failed ? 0 : reader->text.count;
        normalise(reader);
    }

    char *line = (char *)reader->text.items + reader->next;
    size_t length = (size_t)(strchrnul(line, '\n') - line);
    reader->lacks_newline = !line[length];
    reader->next += length + !reader->lacks_newline;
    reader->number++;

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

bool line_reader_check(const struct line_reader *reader, struct error *error)
{
    if (reader->failed)
        *error = reader->error;
    return !reader->failed;
}

double line_reader_progress(const struct line_reader *reader)
{
    return (double)reader->offset / (double)MAX(reader->input.size, reader->offset + 1);
}

void line_reader_free(struct line_reader *reader)
{
    vector_free(&reader->rest);
    vector_free(&reader->text);
    *reader = (struct line_reader){0};
}

bool line_take_number(char **cursor, uint64_t *number)
{
    char *next = *cursor;
    bool overflows = false;

    for (*number = 0; isdigit((unsigned char)*next); next++) {
        overflows |= __builtin_mul_overflow(*number, 10, number);
        overflows |= __builtin_add_overflow(*number, *next - '0', number);
    }

    bool has_digits = next != *cursor;
    *cursor = next;
    return has_digits && !overflows;
}
