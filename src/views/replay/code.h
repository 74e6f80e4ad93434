/* The instructions of executed blocks, with their source lines, for `sonde replay --instructions`.
 */
#ifndef VIEWS_REPLAY_CODE_H
#define VIEWS_REPLAY_CODE_H

#include "symbols/image_cache.h"

struct code_line {
    char *text;
    bool is_source; /* it names the file and line of the instructions that follow */
};

typedef VECTOR(struct code_line) code_line_list;

struct replay_code;

struct replay_code *replay_code_create(const struct catalog *catalog, struct image_cache *images);

/* A block's lines. They are made once, and last until the end. */
const code_line_list *replay_code_of(struct replay_code *code, uint32_t function, uint32_t offset,
                                     uint64_t size);

/* Whether a source line is another than the last one that this was asked about. */
bool replay_code_moves_to(struct replay_code *code, const struct code_line *line);

/* Harmless on null. */
void replay_code_free(struct replay_code *code);

#endif
