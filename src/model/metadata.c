#include "model/metadata.h"

#include <stdarg.h>
#include <stdio.h>

#define LONGEST_TEXT 2048

void metadata_free(struct metadata *metadata)
{
    vector_each(entry, &metadata->entries) {
        free(entry->name);
        free(entry->value);
    }
    vector_free(&metadata->entries);
}

void metadata_set(struct metadata *metadata, const char *name, const char *format, ...)
{
    char value[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof(value), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&metadata->lock);
    size_t index = 0;
    while (index < metadata->entries.count &&
           strcmp(metadata->entries.items[index].name, name) != 0)
        index++;

    struct metadata_entry *entry = vector_reach(&metadata->entries, index);
    text_replace(&entry->name, text_copy(name));
    text_replace(&entry->value, text_copy(value));
    metadata->changes++;
    pthread_mutex_unlock(&metadata->lock);
}

const char *metadata_text(const struct metadata *metadata, const char *name)
{
    vector_each(entry, &metadata->entries) {
        if (strcmp(entry->name, name) == 0)
            return entry->value;
    }
    return NULL;
}
