#include "model/metadata.h"

void metadata_put(struct metadata *metadata, struct message entry)
{
    pthread_mutex_lock(&metadata->lock);
    struct message *known = metadata_find(metadata, entry.code);
    if (known) {
        message_free(known);
        *known = entry;
    } else {
        vector_push(&metadata->entries, entry);
    }
    metadata->changes++;
    pthread_mutex_unlock(&metadata->lock);
}

struct message *metadata_find(const struct metadata *metadata, const char *key)
{
    vector_each(entry, &metadata->entries) {
        if (strcmp(entry->code, key) == 0)
            return entry;
    }
    return NULL;
}

void metadata_remove(struct metadata *metadata, const char *key)
{
    pthread_mutex_lock(&metadata->lock);
    struct message *entry = metadata_find(metadata, key);
    if (entry) {
        message_free(entry);
        vector_remove(&metadata->entries, (size_t)(entry - metadata->entries.items));
        metadata->changes++;
    }
    pthread_mutex_unlock(&metadata->lock);
}
