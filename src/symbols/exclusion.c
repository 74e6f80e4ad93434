#include "symbols/exclusion.h"

#include "symbols/names.h"

#include <stdio.h>

/* The section is a run of texts, each ended by NUL and led by one of these. */
#define FUNCTION_TAG 'f'
#define FILE_TAG 'F'

static void spell_patterns(FILE *output, char tag, const text_list *patterns)
{
    vector_each(pattern, patterns) {
        fprintf(output, "%d,", tag);
        for (const char *next = *pattern; *next; next++)
            fprintf(output, "%d,", (unsigned char)*next);
        fputs("0,", output);
    }
}

char *exclusions_as_assembly(const struct exclusions *exclusions)
{
    char *text = NULL;
    size_t size;
    FILE *output = open_memstream(&text, &size);
    if (!output)
        return text_copy("0");

    spell_patterns(output, FUNCTION_TAG, &exclusions->functions);
    spell_patterns(output, FILE_TAG, &exclusions->files);
    fputc('0', output);
    fclose(output);
    return text;
}

static void add_once(text_list *patterns, const char *pattern)
{
    if (!text_list_has(patterns, pattern))
        vector_push(patterns, (char *)pattern);
}

struct exclusions exclusions_of_image(const struct image *image)
{
    struct exclusions exclusions = {0};
    struct bytes section = image ? image_section(image, EXCLUSION_SECTION) : bytes_over(NULL, 0);

    for (const uint8_t *end; (end = memchr(section.next, 0, bytes_left(&section)));) {
        const char *entry = (const char *)bytes_take(&section, (size_t)(end - section.next) + 1);
        if (*entry == FUNCTION_TAG)
            add_once(&exclusions.functions, entry + 1);
        else if (*entry == FILE_TAG)
            add_once(&exclusions.files, entry + 1);
    }
    return exclusions;
}

bool exclusions_cover(const struct exclusions *exclusions, const char *name, const char *file)
{
    return (name && name_matches_any(&exclusions->functions, name)) ||
           path_matches_any(&exclusions->files, file);
}

void exclusions_free(struct exclusions *exclusions)
{
    vector_free(&exclusions->functions);
    vector_free(&exclusions->files);
}
