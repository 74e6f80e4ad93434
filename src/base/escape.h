/* Names come from other people's binaries. These keep them text, wherever they are written. */
#ifndef BASE_ESCAPE_H
#define BASE_ESCAPE_H

#include <stddef.h>
#include <stdio.h>

/* In every style the result is valid UTF-8 on one line, with nothing that a terminal obeys. */
enum escape_style {
    ESCAPE_PLAIN,  /* what cannot be shown becomes \xNN */
    ESCAPE_FOLDED, /* as plain, and so does a semicolon */
    ESCAPE_CSV,    /* as plain, quoted if need be; a formula gets a leading apostrophe */
    ESCAPE_JSON,   /* with its quotes; also safe inside a page's <script> */
    ESCAPE_XML,    /* as plain, with entities for markup and double quotes */
    ESCAPE_DOT,    /* as plain, for the inside of a quoted Graphviz label */
};

/* The caller frees the result. */
char *escape_text(const char *text, enum escape_style style);
void escape_put(FILE *file, const char *text, enum escape_style style);

/* A code span for a cell of a Markdown table, in which nothing is markup. The caller frees it. */
char *escape_markdown_cell(const char *text);

/* The columns that an escaped text takes, counting each character as one. */
size_t escape_width(const char *text);

/* Cuts an escaped text to at most so many characters. */
void escape_shorten(char *text, size_t width);

/* A command as it would be typed into a shell, for the caller to free. */
char *escape_command(char *const *words);

#endif
