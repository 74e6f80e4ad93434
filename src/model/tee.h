/* A sink that passes each batch on to several others, in the order in which they joined. */
#ifndef MODEL_TEE_H
#define MODEL_TEE_H

#include "model/stream.h"

struct audience {
    struct sink sink;
    VECTOR(struct sink *) members;
};

void audience_start(struct audience *audience);

/* Passes over null, and a sink that takes nothing. */
void audience_add(struct audience *audience, struct sink *member);

void audience_free(struct audience *audience);

#endif
