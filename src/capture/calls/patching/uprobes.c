#include "capture/calls/patching/uprobes.h"

#include "agent/layout.h"
#include "capture/bpf/loading.h"
#include "capture/calls/patching/bpf/layout.h"
#include "capture/procfs.h"
#include "decode/calls/frames.h"
#include "os/files.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* It needs loading.h first. */
#include "capture/bpf/trap_programs.skel.h"

#define KERNEL_MINOR_BITS 20

struct trapped_thread {
    uint32_t track;
    uint64_t time;
    struct frames frames;
};

struct uprobes {
    struct processes *processes;
    const struct host_clock *clock;
    struct trap_programs *programs;
    struct ring_buffer *ring;
    VECTOR(struct bpf_link *) links;

    struct map threads; /* by namespace and id */
    struct batcher batcher;
};

static struct trapped_thread *thread_of(struct uprobes *uprobes, const struct trap_event *event)
{
    uint64_t key = event->cookie >> 32 << 32 | event->tid;
    struct trapped_thread *thread = map_get_pointer(&uprobes->threads, key);
    if (thread)
        return thread;

    struct processes *processes = uprobes->processes;
    AUTO_FREE char *name = key >> 32 == procfs_pid_namespace()
                               ? file_first_line("/proc/%u/task/%u/comm", event->pid, event->tid)
                               : NULL;
    thread = memory_new(struct trapped_thread);
    thread->track = catalog_add_track(processes->catalog, (struct track){processes->type},
                                      &(struct thread){event->pid, event->tid, name});
    frames_start(&thread->frames, UINT64_MAX);
    map_put(&uprobes->threads, key, (uintptr_t)thread);
    return thread;
}

static int take_event(void *context, void *data, size_t size)
{
    struct uprobes *uprobes = context;
    const struct trap_event *event = data;
    struct trapped_thread *thread = thread_of(uprobes, event);
    uint32_t code = (uint32_t)event->cookie & ~(TRAP_ENTERS | TRAP_LEAVES);
    const struct patched_function *function =
        &uprobes->processes->patched.items[code >> SONDE_FUNCTION_SHIFT];
    (void)size;

    if (uprobes->batcher.track != thread->track)
        batcher_flush(&uprobes->batcher);
    uprobes->batcher.track = thread->track;
    thread->time = MAX(thread->time, timebase_time(&uprobes->clock->monotonic, event->time));

    struct probe_move move = {SONDE_ENTER, code, event->position, thread->time};
    if (event->cookie & TRAP_ENTERS)
        frames_enter(&thread->frames, &move,
                     symbolizer_function(uprobes->processes->symbolizer, function->module,
                                         function->address),
                     &uprobes->batcher);
    move.kind = SONDE_LEAVE;
    if (event->cookie & TRAP_LEAVES)
        frames_leave(&thread->frames, &move, &uprobes->batcher);
    return 0;
}

struct uprobes *uprobes_open(struct processes *processes, const struct host_clock *clock,
                             struct error *error)
{
    struct uprobes *uprobes = memory_new(struct uprobes);
    struct stat namespace = {0};

    loading_choose_log();
    stat("/proc/self/ns/pid", &namespace);
    uprobes->processes = processes;
    uprobes->clock = clock;
    uprobes->programs = trap_programs__open();
    if (uprobes->programs)
        uprobes->programs->rodata->namespace_device =
            (uint64_t)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev);
    if (uprobes->programs && trap_programs__load(uprobes->programs) == 0)
        uprobes->ring = ring_buffer__new(bpf_map__fd(uprobes->programs->maps.events), take_event,
                                         uprobes, NULL);
    if (uprobes->ring)
        return uprobes;

    error_set_system(error, "that needs root, and Linux 5.15");
    uprobes_close(uprobes);
    return NULL;
}

static void keep_links(struct uprobes *uprobes, size_t count)
{
    while (uprobes->links.count > count)
        bpf_link__destroy(uprobes->links.items[--uprobes->links.count]);
}

static bool add_link(struct uprobes *uprobes, pid_t pid, const struct placed_plan *placed,
                     uint32_t address, uint64_t cookie)
{
    AUTO_FREE char *path = text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                       placed->code.start, placed->code.end);
    struct bpf_uprobe_opts options = {.sz = sizeof(options), .bpf_cookie = cookie};
    uint64_t offset;

    image_bytes_at(placed->binary->image, address, &offset);
    struct bpf_link *link = bpf_program__attach_uprobe_opts(uprobes->programs->progs.take_trap, pid,
                                                            path, offset, &options);
    if (link)
        vector_push(&uprobes->links, link);
    return link;
}

/* The entry goes last, so that no call is seen to begin and not to end. */
bool uprobes_add(struct uprobes *uprobes, pid_t pid, const struct placed_plan *placed,
                 const struct planned_function *function, struct error *error)
{
    const uint32_t *exits = &placed->binary->plan.exits.items[function->first_exit];
    uint64_t cookie = procfs_namespace_of(pid, "pid") << 32 | function->code;
    uint32_t at_entry = TRAP_ENTERS;
    size_t before = uprobes->links.count;
    bool ok = true;

    for (size_t i = 0; i < function->exit_count && ok; i++) {
        if (exits[i] == function->address)
            at_entry |= TRAP_LEAVES;
        else
            ok = add_link(uprobes, pid, placed, exits[i], cookie | TRAP_LEAVES);
    }
    if (ok && add_link(uprobes, pid, placed, function->address, cookie | at_entry))
        return true;

    error_set_system(error, "the kernel refused it");
    keep_links(uprobes, before);
    return false;
}

void uprobes_pause(struct uprobes *uprobes, bool paused)
{
    uprobes->programs->bss->is_paused = paused;
}

bool uprobes_deliver(struct uprobes *uprobes, struct sink *sink, bool is_last, struct error *error)
{
    struct batcher *batcher = &uprobes->batcher;

    if (is_last)
        uprobes_pause(uprobes, true);
    batcher_begin(batcher, sink, NO_TRACK, 0);
    ring_buffer__consume(uprobes->ring);
    batcher_flush(batcher);
    if (batcher->failed)
        *error = batcher->error;
    if (batcher->failed || !is_last)
        return !batcher->failed;

    keep_links(uprobes, 0);
    if (uprobes->programs->bss->lost)
        diagnostics_add_gaps(diagnostics_of(uprobes->processes->catalog),
                             MESSAGE("uprobes-lost", "uprobes fired faster than they were read"),
                             "name a function that is called less often", 1,
                             uprobes->programs->bss->lost);

    map_each(slot, &uprobes->threads) {
        struct trapped_thread *thread = (struct trapped_thread *)(uintptr_t)slot->value;

        batcher_begin(batcher, sink, thread->track, 0);
        frames_end(&thread->frames, EVENT_POP, thread->time, batcher);
        if (!batcher_finish(batcher, true, error))
            return false;
    }
    return true;
}

void uprobes_close(struct uprobes *uprobes)
{
    if (!uprobes)
        return;

    keep_links(uprobes, 0);
    vector_free(&uprobes->links);
    ring_buffer__free(uprobes->ring);
    trap_programs__destroy(uprobes->programs);
    map_each(slot, &uprobes->threads)
        frames_free(&((struct trapped_thread *)(uintptr_t)slot->value)->frames);
    map_free_with_values(&uprobes->threads);
    free(uprobes);
}
