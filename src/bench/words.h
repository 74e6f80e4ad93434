/* A command that was given as one argument. */
#ifndef BENCH_WORDS_H
#define BENCH_WORDS_H

#include "base/vector.h"

/* Splits it as the shell would, but runs nothing. Adds at least one word, which the list owns. */
bool words_split(const char *text, text_list *words, struct error *error);

#endif
