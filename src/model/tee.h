/* A sink that passes each batch on to several others, in the order in which they joined. */
#ifndef MODEL_TEE_H
#define MODEL_TEE_H

#include "model/stream.h"

struct tee {
    struct sink sink;
    VECTOR(struct sink *) members;
};

void tee_start(struct tee *tee);

/* Passes over null, and a sink that takes nothing. */
void tee_add(struct tee *tee, struct sink *member);

void tee_free(struct tee *tee);

#endif
