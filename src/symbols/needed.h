/* The shared libraries that a program is linked to, found without running it or its loader. */
#ifndef SYMBOLS_NEEDED_H
#define SYMBOLS_NEEDED_H

#include "base/vector.h"

/*
 * The program's path, and then those of the libraries that it needs, directly or not, as ld.so(8)
 * would find them. Empty for a script, or another processor's program. The caller frees the list
 * and its texts.
 */
text_list needed_files(const char *program);

#endif
