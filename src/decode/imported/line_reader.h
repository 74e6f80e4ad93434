/* The lines of a text file of any size, however it was saved: see os/text_file.h. */
#ifndef DECODE_IMPORTED_LINE_READER_H
#define DECODE_IMPORTED_LINE_READER_H

#include "decode/format.h"

#define LINE_READER_LONGEST (16U << 20)

struct line_reader {
    struct format_input input;
    uint64_t offset;    /* of the first byte that is in neither buffer */
    byte_buffer rest;   /* the start of a line whose end has not been read yet */
    byte_buffer text;   /* whole lines, normalised */
    size_t next;        /* in the text */
    uint64_t number;    /* of the line that was last returned, from 1 */
    bool lacks_newline; /* that line does */
    bool failed;
    struct error error;
};

/* Either of these starts a reader that is all zero, or starts one again. */
void line_reader_start(struct line_reader *reader, const struct format_input *input);

/* For recognising a format: reads the lines in a file's start, but for one that may be cut off. */
void line_reader_start_on(struct line_reader *reader, struct bytes start);

/*
 * The next line, with its indentation and without blanks at its end. The caller may change it until
 * the next call. Null at the end, and after a failure.
 */
char *line_reader_next(struct line_reader *reader);

/* Returns false if reading has failed. */
bool line_reader_check(const struct line_reader *reader, struct error *error);

/* From 0 to 1. */
double line_reader_progress(const struct line_reader *reader);

void line_reader_free(struct line_reader *reader);

/* Reads decimal digits and moves past them. False if there are none, or they overflow. */
bool line_take_number(char **cursor, uint64_t *number);

#define LINE_BLANKS " \t"

static inline char *line_skip_blanks(char *text)
{
    return text + strspn(text, LINE_BLANKS);
}

#endif
