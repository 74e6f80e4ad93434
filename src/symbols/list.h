/*
 * Symbol lists: what `nm` prints with or without -n, -S, -C and -l, System.map, and kallsyms with
 * its [module] column. Lines of any other shape are passed over.
 */
#ifndef SYMBOLS_LIST_H
#define SYMBOLS_LIST_H

#include "symbols/image.h"

/* The path may name a pipe, or be "-". The list may be in gzip or zstd. */
struct image *symbol_list_open(const char *path, struct error *error);

/* Takes over the text. `path` is for messages. */
struct image *symbol_list_parse(byte_buffer text, const char *path, struct error *error);

/* Adds an offset to every address. One that wraps around subtracts. */
void symbol_list_move(struct image *list, uint64_t offset);

/* If nothing in the list follows its last function, lets that run up to `end`. */
void symbol_list_extend(struct image *list, uint64_t end);

/* Appends its functions, as a text that symbol_list_parse() reads. */
void symbol_list_write(const struct image *list, byte_buffer *text);

#endif
