/* How a recording was made, for `sonde info` and for readers. Any thread may add to it. */
#ifndef MODEL_METADATA_H
#define MODEL_METADATA_H

#include "base/error.h"
#include "base/vector.h"

#include <pthread.h>

/* A line for `sonde info`. */
struct metadata_entry {
    char *name;
    char *value;
};

struct metadata {
    pthread_mutex_t lock;
    VECTOR(struct metadata_entry) entries;
    time_t written_at; /* of the .sonde file that it was read from; or 0 */
    uint64_t changes;  /* counts them, for writers */
};

void metadata_free(struct metadata *metadata);

/* Replaces any entry of this name. */
PRINTF_LIKE(3)
void metadata_set(struct metadata *metadata, const char *name, const char *format, ...);

/* Its value, or null. */
const char *metadata_text(const struct metadata *metadata, const char *name);

#endif
