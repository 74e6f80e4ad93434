/* Folds a listing: lines that repeat the ones just before them are counted instead of printed. */
#ifndef VIEWS_REPLAY_FOLD_H
#define VIEWS_REPLAY_FOLD_H

#include "views/render/output.h"

struct folder;

struct folder *folder_create(const struct output *output);

/* Where to write each line. */
const struct output *folder_output(struct folder *folder);

/* Takes the line that has just been written. Lines with the same key count as the same. */
void folder_take(struct folder *folder, uint64_t key);

/* Prints what is held back, and frees it. Harmless on null. */
void folder_finish(struct folder *folder);

#endif
