/*
 * Finds functions' files and lines in a thread of its own. Inflating and parsing the C library's
 * debug file takes as long as decoding megabytes, and a reader of totals needs them only at the
 * end.
 */
#ifndef SYMBOLS_LATE_LINES_H
#define SYMBOLS_LATE_LINES_H

#include "symbols/image.h"

struct late_lines;

/* Returns null if no thread can be started. */
struct late_lines *late_lines_start(void);

/* Asks for nothing, but has the debug file opened ahead of need. */
#define LATE_LINES_NO_FUNCTION UINT32_MAX

/* `function` is the catalog's id of the one that starts at the address. */
void late_lines_ask(struct late_lines *late, struct image *image, uint64_t address,
                    uint32_t function);

/* Waits for the answers, puts them in the catalog, and frees `late`, which may be null. */
void late_lines_finish(struct late_lines *late, struct catalog *catalog);

#endif
