/* The code in which threads begin. A stack that has a frame there lacks no caller that matters. */
#ifndef SYMBOLS_THREAD_ROOT_H
#define SYMBOLS_THREAD_ROOT_H

#include "symbols/image.h"

/* `address` is a frame's pc as linked, less 1 if it is a return. */
bool thread_root_is_at(struct image *image, uint64_t address);

#endif
