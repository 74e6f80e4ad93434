/* A profile as a list of whole stacks, which is how several formats hold it. */
#ifndef VIEWS_EXPORT_STACKS_H
#define VIEWS_EXPORT_STACKS_H

#include "views/export/export.h"

/* Set the first two members, and the rest to zero. */
struct stack_walk {
    const struct export_job *job;
    struct walk walk;

    id_list functions; /* outermost first */
    uint64_t self;     /* this and the next three are of the innermost frame */
    uint64_t calls;
    uint64_t samples;
    uint64_t weight;
};

static inline struct stack_walk stack_walk_start(const struct export_job *job, uint32_t root)
{
    return (struct stack_walk){job, walk_start(job->profile, root)};
}

/* Moves to the next call path. After the last, it frees what it holds and returns false. */
bool stack_walk_next(struct stack_walk *stacks);

#endif
