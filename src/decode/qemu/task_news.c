#include "decode/qemu/task_news.h"

#include "base/units.h"

/* Null past the catalog's limits. */
static struct tracked_task *reach_task(struct task_news *news, uint32_t index, uint64_t time)
{
    struct tracked_task **task = vector_reach(&news->by_index, index);
    const struct qemu_task *entry = &news->table[index];

    if (!*task) {
        AUTO_FREE char *name =
            text_copy_bytes(entry->name, strnlen(entry->name, sizeof(entry->name)));
        *task = task_tracks_reach(&news->tracks, entry->handle,
                                  *name ? name : units_address(entry->handle).text, time);
    }
    return *task;
}

bool task_news_take(struct task_news *news, uint32_t word, uint64_t time)
{
    static const unsigned states[QEMU_TASK_NEWS] = {
        [QEMU_TASK_READY] = STATE_READY,
        [QEMU_TASK_BLOCKED] = STATE_BLOCKED,
        [QEMU_TASK_UNLISTED] = TASK_STATE_UNKNOWN,
    };
    uint32_t kind = (word - QEMU_WORD_TASK) >> 16;
    uint32_t index = (uint16_t)word;
    if (!news->table || kind >= QEMU_TASK_NEWS ||
        (index >= QEMU_MOST_TASKS && index != QEMU_NO_TASK))
        return false;

    struct tracked_task *task = index == QEMU_NO_TASK ? NULL : reach_task(news, index, time);
    if (kind == QEMU_TASK_CHOSEN)
        news->chosen = task;
    else if (task && kind == QEMU_TASK_DELETED)
        task_tracks_delete(&news->tracks, task, time);
    else if (task)
        task_tracks_set_state(&news->tracks, task, states[kind], time);
    return true;
}

void task_news_free(struct task_news *news)
{
    task_tracks_free(&news->tracks);
    vector_free(&news->by_index);
}
