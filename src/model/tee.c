#include "model/tee.h"

static bool tell_audience(struct sink *sink, const struct batch *batch, struct error *error)
{
    vector_each(member, &CONTAINER_OF(sink, struct tee, sink)->members) {
        if (!(*member)->take(*member, batch, error))
            return false;
    }
    return true;
}

void tee_start(struct tee *tee)
{
    *tee = (struct tee){.sink.take = tell_audience};
}

void tee_add(struct tee *tee, struct sink *member)
{
    if (member && member->take)
        vector_push(&tee->members, member);
}

void tee_free(struct tee *tee)
{
    vector_free(&tee->members);
}
