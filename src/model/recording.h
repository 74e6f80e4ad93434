/*
 * Everything about a recording but its events. The three parts are made and freed as one, by
 * catalog_create() and catalog_free(), so code that was handed the catalog can reach the others.
 */
#ifndef MODEL_RECORDING_H
#define MODEL_RECORDING_H

#include "model/catalog.h"
#include "model/diagnostics.h"
#include "model/metadata.h"

struct recording {
    struct catalog catalog; /* first, so that its address is the recording's */
    struct diagnostics diagnostics;
    struct metadata metadata;
};

/* A view that may not change the catalog may still warn. */
static inline struct diagnostics *diagnostics_of(const struct catalog *catalog)
{
    return &((struct recording *)catalog)->diagnostics;
}

static inline struct metadata *metadata_of(const struct catalog *catalog)
{
    return &((struct recording *)catalog)->metadata;
}

#endif
