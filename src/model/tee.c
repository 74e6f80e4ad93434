#include "model/tee.h"

static bool tell_audience(struct sink *sink, const struct batch *batch, struct error *error)
{
    vector_each(member, &CONTAINER_OF(sink, struct audience, sink)->members) {
        if (!(*member)->take(*member, batch, error))
            return false;
    }
    return true;
}

void audience_start(struct audience *audience)
{
    *audience = (struct audience){.sink.take = tell_audience};
}

void audience_add(struct audience *audience, struct sink *member)
{
    if (member && member->take)
        vector_push(&audience->members, member);
}

void audience_free(struct audience *audience)
{
    vector_free(&audience->members);
}
