#include "views/report/report_section.h"

/* In the order of their sections. */
static struct aspect *(*const aspect_table[])(const struct aspect_setting *) = {
    phases_aspect, latency_aspect,     interrupts_aspect,
    skid_aspect,   shared_bins_aspect, cheap_calls_aspect,
};

aspect_list aspects_start(const struct aspect_setting *setting)
{
    aspect_list aspects = {0};

    for (size_t i = 0; i < COUNT_OF(aspect_table); i++) {
        struct aspect *aspect = aspect_table[i](setting);
        if (aspect)
            vector_push(&aspects, aspect);
    }
    return aspects;
}

void aspects_join(const aspect_list *aspects, struct audience *audience)
{
    vector_each(aspect, aspects)
        audience_add(audience, &(*aspect)->sink);
}

void aspects_finish(const aspect_list *aspects, const struct profile *profile)
{
    vector_each(aspect, aspects) {
        if ((*aspect)->finish)
            (*aspect)->finish(*aspect, profile);
    }
}

void aspects_free(aspect_list *aspects)
{
    vector_each(aspect, aspects) {
        if ((*aspect)->free)
            (*aspect)->free(*aspect);
    }
    vector_free(aspects);
}
