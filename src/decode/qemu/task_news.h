/*
 * The plugin's words about an RTOS's tasks, as threads. The kernel chooses a task within a handler,
 * on top of the old task's stack, so the switch takes effect when that handler ends.
 */
#ifndef DECODE_QEMU_TASK_NEWS_H
#define DECODE_QEMU_TASK_NEWS_H

#include "core/qemu_region.h"
#include "model/task_tracks.h"

/* All zero is one for a run with no tasks. */
struct task_news {
    const struct qemu_task *table; /* the plugin's */
    struct task_tracks tracks;
    VECTOR(struct tracked_task *) by_index;
    struct tracked_task *chosen; /* or null */
};

/* False if the word makes no sense. */
bool task_news_take(struct task_news *news, uint32_t word, uint64_t time);

/* The track for the calls of the task that runs, or else the processor's own. */
static inline uint32_t task_news_track(const struct task_news *news, uint32_t own)
{
    return news->tracks.running ? news->tracks.running->work : own;
}

void task_news_free(struct task_news *news);

#endif
