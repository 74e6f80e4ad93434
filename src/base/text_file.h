/* Text files as people save them: with any line ending, a byte-order mark, or in UTF-16. */
#ifndef BASE_TEXT_FILE_H
#define BASE_TEXT_FILE_H

#include "base/bytes.h"

/* Rewrites the buffer as UTF-8 with "\n" line endings, no byte-order mark and a final NUL. */
void text_normalise(byte_buffer *text);

/* Cuts the next line out of a normalised text, without the blanks around it. Null at the end. */
char *text_next_line(char **cursor);

#endif
