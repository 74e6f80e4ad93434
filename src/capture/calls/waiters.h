/* The recorder's side of probe/linux/waiting.h: it answers threads' questions, and wakes them. */
#ifndef CAPTURE_CALLS_WAITERS_H
#define CAPTURE_CALLS_WAITERS_H

#include "capture/calls/region.h"

#include <pthread.h>
#include <semaphore.h>

struct waiters {
    struct region *region;
    bool is_shared; /* the region's users may be guests, whose ids mean nothing here */
    uint64_t own_filters;
    uint64_t passes;
    bool may_have_sleepers;

    uint64_t crowd_size;
    uint64_t crowd_end;
    uint64_t waits_floor;

    /* A thread that answers while the recorder is busy. It changes nothing in this structure. */
    pthread_t responder;
    bool has_responder;
    sem_t may_end;

    uint64_t next_sweep;
    uint64_t swept_questions[SONDE_QUESTIONS];
};

/* Before any probe attaches. */
void waiters_start(struct waiters *waiters, struct region *region, bool is_shared);

void waiters_advise(struct waiters *waiters, enum sonde_advice advice);

/* After each look at the region. It wakes no more threads than there are free slots. */
void waiters_serve(struct waiters *waiters);

/* Once the region is closed. */
void waiters_wake_all(struct waiters *waiters);

/* Before the region is freed. All zero is fine. */
void waiters_stop(struct waiters *waiters);

#endif
