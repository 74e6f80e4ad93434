/* Text files as people save them: with any line ending, a byte-order mark, or in UTF-16. */
#ifndef OS_TEXT_FILE_H
#define OS_TEXT_FILE_H

#include "base/bytes.h"

/* The most that someone is taken to have put before the data. */
#define TITLE_LINES 3

/* Rewrites it as UTF-8 with "\n" line endings, no byte-order mark or colours, and a final NUL. */
void text_normalise(byte_buffer *text);

/* Whether it starts with UTF-16's byte-order mark. */
bool text_is_marked_wide(struct bytes start);

/* Turns the no-break spaces that copying from a page leaves into plain ones. Not for paths. */
void text_mend_spaces(char *text);

/* Cuts the next line out of a normalised text, without the blanks around it. Null at the end. */
char *text_next_line(char **cursor);

#endif
