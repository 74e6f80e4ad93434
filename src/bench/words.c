#include "bench/words.h"

#include <wordexp.h>

bool words_split(const char *text, text_list *words, struct error *error)
{
    wordexp_t split = {0};
    bool is_split = wordexp(text, &split, WRDE_NOCMD) == 0;
    size_t count = is_split ? split.we_wordc : 0;

    for (size_t i = 0; i < count; i++)
        vector_push(words, text_copy(split.we_wordv[i]));
    if (is_split)
        wordfree(&split);
    if (count)
        return true;

    error_set(error, ERROR_USAGE, "'%s' is not a simple command", text);
    return error_advise(error, "for pipes and redirections, write it as: sh -c '...'");
}
