/* Turns perf's records, in order of time, into events and gaps. Rings and files share it. */
#ifndef DECODE_PERF_TRANSLATE_H
#define DECODE_PERF_TRANSLATE_H

#include "decode/perf/order.h"
#include "decode/perf/stack_groups.h"
#include "model/batcher.h"

#define TRANSLATE_FROM_FIRST_SAMPLE UINT64_MAX

struct sampled_thread {
    uint32_t id; /* of its track */
    uint32_t pid;
    id_list stack;
};

/* A say in which samples are kept. Each function returns false to leave one out. */
struct sample_filter {
    bool (*admit)(struct sample_filter *filter, struct task *task,
                  const struct perf_sample *sample);
    bool (*rewrite)(struct sample_filter *filter, struct stack_reader *stack,
                    const struct perf_sample *sample);
};

struct translator {
    struct catalog *catalog;
    struct track_type *type;
    struct sideband sideband;
    struct stack_reader stacks;
    const char *loss_remedy;
    struct sample_filter *filter; /* or null */
    bool splits_at_exec;          /* a thread has a new track for each program that it runs */
    bool ignores_times;           /* so samples may wait in `groups` */
    bool lacks_watermark;         /* other tracks get earlier events than its own, later */
    struct stack_groups groups;

    /* For events that watch processors, which meet any task. False leaves it out. May be null. */
    bool (*meet)(struct sideband *sideband, struct task *task);

    uint64_t origin; /* the records' time that is 0 for the events */
    uint64_t time;   /* of the latest event */
    uint64_t samples;
    uint64_t earlier_samples; /* those before the current period */
    uint64_t periods;         /* of all that were read, kept or not */
    uint64_t exits;           /* of threads */
    uint64_t lost;            /* as told where it happened */
    uint64_t lost_in_all;     /* as told at the end, which counts the same records again */

    struct map unnamed; /* samples, by their function, where that had no name */
    struct map counts;  /* the last value read from each counter */
    struct map threads; /* those that have samples and have not ended, by thread id */
    struct sink *sink;
    struct sampled_thread *batched; /* whose events the batcher holds, or null */
    struct batcher batcher;
};

/* What samples of this event can support, on this machine; a null name is the one here. */
struct track_type *translator_add_type(struct catalog *catalog, const struct perf_event_attr *event,
                                       const char *machine);

/* The header is null for a live source. */
void translator_start(struct translator *translator, struct catalog *catalog,
                      struct image_cache *images, const struct perf_header *header);

/* Takes the records up to a time, and delivers their events. */
bool translator_run(struct translator *translator, struct perf_order *order, uint64_t limit,
                    struct sink *sink, struct error *error);

/* The same a step at a time: set `sink`, take records or samples made of them, and flush. */
bool translator_take(struct translator *translator, const struct perf_record *record,
                     struct error *error);
bool translator_take_sample(struct translator *translator, const struct perf_record *record,
                            const struct perf_sample *sample, struct error *error);
bool translator_flush(struct translator *translator, struct error *error);

/* For a thread that is gone, and whose EXIT will not come. Set `sink` first. */
bool translator_end_task(struct translator *translator, uint32_t tid, struct error *error);

/* Names what JIT code it can, and warns of poor names and stacks in the samples so far. */
void translator_judge(struct translator *translator);

/* Withdraws those warnings. The next ones will be of the samples from now on. */
void translator_begin_period(struct translator *translator);

/* Ends every thread, and sums up what was lost. */
bool translator_finish(struct translator *translator, struct sink *sink, struct error *error);

void translator_free(struct translator *translator);

#endif
