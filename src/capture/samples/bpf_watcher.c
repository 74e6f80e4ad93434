#include "capture/samples/bpf_watcher.h"

#include "capture/bpf/loading.h"
#include "os/files.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It needs loading.h first. */
#include "capture/bpf/watcher_programs.skel.h"

#define ROWS_SIZE (MOST_ROWS * sizeof(struct unwind_row))
#define RANGES_SIZE (MOST_CODE_RANGES * sizeof(struct listed_range))

struct bpf_watcher {
    struct watcher_programs *programs;
    struct watch_memory memory;
};

static void *map_array(const struct bpf_map *array, size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(array), 0);
    return start == MAP_FAILED ? NULL : start;
}

static bool load(struct bpf_watcher *watcher, const struct watch_plan *plan, struct error *error)
{
    struct watcher_programs *programs = watcher->programs = watcher_programs__open();
    if (!programs)
        return error_set_system(error, "cannot open the BPF programs");

    memcpy((void *)&programs->rodata->settings, &plan->settings, sizeof(plan->settings));
    bpf_program__set_autoload(programs->progs.take_sample, plan->takes_samples);
    bpf_program__set_autoload(programs->progs.switch_threads, plan->sees_waits);
    bpf_program__set_autoload(programs->progs.wake_thread, plan->sees_waits);
    bpf_program__set_autoload(programs->progs.enter_call, plan->sees_calls);
    if (plan->takes_samples)
        bpf_map__set_max_entries(programs->maps.long_sightings,
                                 (uint32_t)MAX(libbpf_num_possible_cpus(), 1));
    if (watcher_programs__load(programs) != 0)
        return error_set_system(error, "the kernel refused the BPF programs");

    watcher->memory =
        (struct watch_memory){&programs->bss->board, map_array(programs->maps.rows, ROWS_SIZE),
                              map_array(programs->maps.ranges, RANGES_SIZE)};
    if (!watcher->memory.rows || !watcher->memory.ranges)
        return error_set_system(error, "cannot map the kernel's unwinding tables");

    struct bpf_test_run_opts once = {.sz = sizeof(once)};
    return (bpf_prog_test_run_opts(bpf_program__fd(programs->progs.find_namespace), &once) == 0 &&
            watcher_programs__attach(programs) == 0) ||
           error_set_system(error, "cannot attach the BPF programs");
}

struct bpf_watcher *bpf_watcher_open(const struct watch_plan *plan, struct error *error)
{
    struct bpf_watcher *watcher = memory_new(struct bpf_watcher);

    loading_choose_log();
    if (load(watcher, plan, error))
        return watcher;

    bpf_watcher_close(watcher);
    return NULL;
}

void bpf_watcher_close(struct bpf_watcher *watcher)
{
    if (!watcher)
        return;

    if (watcher->memory.rows)
        munmap(watcher->memory.rows, ROWS_SIZE);
    if (watcher->memory.ranges)
        munmap(watcher->memory.ranges, RANGES_SIZE);
    watcher_programs__destroy(watcher->programs);
    free(watcher);
}

struct watch_memory bpf_watcher_memory(const struct bpf_watcher *watcher)
{
    return watcher->memory;
}

bool bpf_watcher_send_to(struct bpf_watcher *watcher, const perf_event *output, struct error *error)
{
    vector_each(instance, output) {
        if (bpf_map_update_elem(bpf_map__fd(watcher->programs->maps.outputs), &instance->cpu,
                                &instance->descriptor, BPF_ANY) != 0)
            return error_set_system(error, "cannot give the BPF programs their rings");
    }
    return true;
}

bool bpf_watcher_take_samples(struct bpf_watcher *watcher, const perf_event *sampled,
                              struct error *error)
{
    vector_each(instance, sampled) {
        if (ioctl(instance->descriptor, PERF_EVENT_IOC_SET_BPF,
                  bpf_program__fd(watcher->programs->progs.take_sample)) != 0)
            return error_set_system(error, "cannot attach a BPF program to the perf event");
    }
    return true;
}

bool bpf_watcher_set_list(struct bpf_watcher *watcher, uint32_t pid, struct code_list list,
                          bool follows)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);

    return process >= 0 && bpf_map_update_elem(bpf_map__fd(watcher->programs->maps.lists), &process,
                                               &list, follows ? BPF_ANY : BPF_EXIST) == 0;
}

uint64_t bpf_watcher_count_skipped(const struct bpf_watcher *watcher)
{
    return loading_count_skipped(watcher->programs->obj);
}
