#include "capture/calls/patching/resume_points.h"

#include "base/map.h"
#include "base/units.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

/* A handler's own frames are taken to be smaller than this. */
#define SEARCH_SIZE (64 * KIBIBYTE)
#define MOST_STACKS 8
#define WORD sizeof(uint64_t)

/* Returns the stack pointer of the outermost frame, if that leads to where it has not searched. */
static uint64_t search_stack(resume_point_list *points, struct stopped_thread *thread,
                             uint64_t start, uint64_t *words)
{
    const struct signal_frame_layout *layout = &signal_frame_layout;
    uint64_t next = 0;

    /* Unlike /proc, this stops at a guard page. */
    start -= start % WORD;
    ssize_t size = process_vm_readv(thread->tid, &(struct iovec){words, SEARCH_SIZE}, 1,
                                    &(struct iovec){(void *)start, SEARCH_SIZE}, 1, 0);

    for (size_t i = 0; size > 0 && i + layout->mark < (size_t)size / WORD; i++) {
        if (words[i + layout->mark] != layout->mark_bits)
            continue;

        vector_push(points, (struct resume_point){words[i + layout->pc], thread,
                                                  start + (i + layout->pc) * WORD});
        if (words[i + layout->stack_pointer] - start >= SEARCH_SIZE / 2)
            next = words[i + layout->stack_pointer];
    }
    return next;
}

resume_point_list resume_points_find(const struct tracee *tracee)
{
    AUTO_FREE uint64_t *words = memory_resize(NULL, SEARCH_SIZE, 1);
    resume_point_list points = {0};

    vector_each(thread, &tracee->threads) {
        uint64_t start = registers_stack_pointer(&thread->registers);

        vector_push(&points, (struct resume_point){*registers_pc(&thread->registers), thread});
        for (int i = 0; start && i < MOST_STACKS; i++)
            start = search_stack(&points, thread, start, words);
    }
    return points;
}

bool resume_point_seems_stale(const struct resume_point *point, const struct tracee *tracee)
{
    const struct signal_frame_layout *layout = &signal_frame_layout;
    uint64_t before;
    uint64_t now;

    return point->place &&
           tracee_read(tracee, point->place + ((uint64_t)layout->mask - layout->pc) * WORD, &before,
                       sizeof(before)) &&
           ptrace(PTRACE_GETSIGMASK, point->thread->tid, sizeof(now), &now) == 0 &&
           !(now & ~before);
}

static bool divert(struct resume_point *point, const struct tracee *tracee, uint64_t pc)
{
    point->pc = pc;
    if (point->place)
        return tracee_write(tracee, point->place, &pc, sizeof(pc));

    *registers_pc(&point->thread->registers) = pc;
    return registers_store(point->thread->tid, &point->thread->registers);
}

bool resume_points_divert(resume_point_list *points, const struct tracee *tracee,
                          const detour_list *detours, struct error *error)
{
    AUTO_FREE struct map pcs = {0};
    bool ok = true;

    vector_each(point, points)
        map_put(&pcs, point->pc, true);
    vector_each(detour, detours) {
        for (size_t i = 0; map_get(&pcs, detour->from) && i < points->count; i++) {
            if (points->items[i].pc == detour->from)
                ok = divert(&points->items[i], tracee, detour->to) && ok;
        }
    }
    return ok || error_set_system(error, "cannot move a thread of process %d", tracee->pid);
}
