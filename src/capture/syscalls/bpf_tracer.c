#include "capture/syscalls/bpf_tracer.h"

#include "capture/bpf/loading.h"
#include "capture/syscalls/requirements.h"
#include "os/files.h"
#include "os/time.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* It needs loading.h first. */
#include "capture/bpf/programs.skel.h"

#define FEWEST_CELLS 16384
#define CELLS_PER_CPU 2048
#define RECORDS_AT_ONCE 8192
#define MOST_MARKING_WALKS 16

#define CALIBRATION_RUNS 31
#define CALIBRATION_CALLS 64

struct bpf_tracer {
    struct programs *programs;
    volatile struct tracer_board *board;
    struct latency_cell *cells; /* both tables, mapped */
    size_t table_size;
    struct ring_buffer *ring;
    struct bpf_tracer_cost cost;
    uint64_t clock_offset;
    struct tracer_losses told;
    uint64_t told_skipped;

    void (*take)(void *context, const struct record *record);
    void *context;
    size_t budget;
};

/* Returns how many tasks it found, or -1 with errno set. */
static int64_t run_errand(struct bpf_tracer *tracer, enum errand errand)
{
    AUTO_CLOSE int walk = bpf_iter_create(bpf_link__fd(tracer->programs->links.visit_task));
    if (walk < 0)
        return -1;

    tracer->board->errand = errand;
    tracer->board->found = 0;

    /* The program prints nothing, so a read ends with the last task, or after very many. */
    char unused;
    ssize_t got;
    while ((got = read(walk, &unused, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    return got < 0 ? -1 : (int64_t)tracer->board->found;
}

/* Programs run inside RCU's read side, so after a grace period those that had begun have ended. */
static void wait_for_programs(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
        nanosleep(&(struct timespec){.tv_nsec = 20 * MILLISECOND}, NULL);
}

/* A null state takes the mark away. */
static bool set_state(struct bpf_tracer *tracer, pid_t pid, const struct task_state *state)
{
    int states = bpf_map__fd(tracer->programs->maps.states);
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return false;

    int failure = state ? bpf_map_update_elem(states, &process, state, BPF_ANY)
                        : bpf_map_delete_elem(states, &process);
    close(process);
    errno = -failure;
    return !failure;
}

bool bpf_tracer_follow_child(struct bpf_tracer *tracer, pid_t pid, enum task_stage stage,
                             struct error *error)
{
    return set_state(tracer, pid, &(struct task_state){.stage = stage}) ||
           error_set_system(error, "cannot follow process %d", pid);
}

/* A task that is not yet marked can start another behind the walk, so walk until none is new. */
bool bpf_tracer_follow_process(struct bpf_tracer *tracer, pid_t pid, struct error *error)
{
    tracer->board->root = (uint32_t)pid;
    int64_t found = run_errand(tracer, ERRAND_MARK);
    if (!found)
        return error_set(error, ERROR_NOT_FOUND, "process %d has ended, or is sonde itself", pid);

    for (int walk = 1; found > 0 && walk < MOST_MARKING_WALKS; walk++)
        found = run_errand(tracer, ERRAND_MARK);
    return found >= 0 || error_set_system(error, "cannot follow process %d", pid);
}

bool bpf_tracer_follow_scope(struct bpf_tracer *tracer, int cgroup, struct error *error)
{
    int cgroups = bpf_map__fd(tracer->programs->maps.cgroups);

    if (cgroup >= 0 && bpf_map_update_elem(cgroups, &(uint32_t){0}, &cgroup, BPF_ANY) != 0)
        return error_set_system(error, "cannot follow the cgroup");
    tracer->board->is_scope_open = true;
    return true;
}

bool bpf_tracer_follows_anyone(struct bpf_tracer *tracer)
{
    return run_errand(tracer, ERRAND_COUNT) != 0;
}

void bpf_tracer_peek(struct bpf_tracer *tracer)
{
    run_errand(tracer, ERRAND_PEEK);
}

void bpf_tracer_pause(struct bpf_tracer *tracer, bool paused)
{
    tracer->board->is_paused = paused;
}

static bool attach(struct bpf_link **link, const struct bpf_program *program)
{
    if (!*link)
        *link = bpf_program__attach(program);
    return *link;
}

static void detach(struct bpf_link **link)
{
    bpf_link__destroy(*link);
    *link = NULL;
}

bool bpf_tracer_attach(struct bpf_tracer *tracer, struct error *error)
{
    struct programs *programs = tracer->programs;

    return (attach(&programs->links.enter_call, programs->progs.enter_call) &&
            attach(&programs->links.leave_call, programs->progs.leave_call)) ||
           error_set_system(error, "cannot attach to the system-call tracepoints");
}

/* The exit goes first: with no entry, every call would look refused. */
void bpf_tracer_detach(struct bpf_tracer *tracer)
{
    detach(&tracer->programs->links.leave_call);
    detach(&tracer->programs->links.enter_call);
}

void bpf_tracer_finish(struct bpf_tracer *tracer)
{
    bpf_tracer_pause(tracer, true);
    bpf_tracer_detach(tracer);
    wait_for_programs();
    run_errand(tracer, ERRAND_FINISH);
    detach(&tracer->programs->links.end_task);
}

/* Left to itself, libbpf reads for as long as the kernel writes. */
static int take_record(void *context, void *record, size_t size)
{
    struct bpf_tracer *tracer = context;
    (void)size;

    if (tracer->take)
        tracer->take(tracer->context, record);
    return --tracer->budget ? 0 : -EAGAIN;
}

bool bpf_tracer_take_records(struct bpf_tracer *tracer,
                             void (*take)(void *context, const struct record *record),
                             void *context)
{
    tracer->take = take;
    tracer->context = context;
    tracer->budget = RECORDS_AT_ONCE;
    return ring_buffer__consume(tracer->ring) == -EAGAIN;
}

void bpf_tracer_take_cells(struct bpf_tracer *tracer, bool is_still, latency_cell_list *cells)
{
    uint32_t generation = tracer->board->generation;
    struct latency_cell *table = tracer->cells + generation * tracer->table_size;
    if (!tracer->board->used_cells[generation])
        return;

    tracer->board->generation = !generation;
    if (!is_still)
        wait_for_programs();

    for (struct latency_cell *cell = table; cell < table + tracer->table_size; cell++) {
        if (cell->key.cpu)
            vector_push(cells, *cell);
        if (cell->claims)
            *cell = (struct latency_cell){0};
    }
    tracer->board->used_cells[generation] = 0;
}

bool bpf_tracer_is_filling(const struct bpf_tracer *tracer)
{
    return tracer->board->used_cells[tracer->board->generation] > tracer->table_size / 8;
}

struct tracer_losses bpf_tracer_take_losses(struct bpf_tracer *tracer, uint64_t *skipped)
{
    struct tracer_losses before = tracer->told;

    tracer->told = tracer->board->losses;
    *skipped = loading_count_skipped(tracer->programs->obj) - tracer->told_skipped;
    tracer->told_skipped += *skipped;
    return (struct tracer_losses){
        .calls = tracer->told.calls - before.calls,
        .gaps = tracer->told.gaps - before.gaps,
        .tasks = tracer->told.tasks - before.tasks,
    };
}

struct bpf_tracer_cost bpf_tracer_cost(const struct bpf_tracer *tracer)
{
    return tracer->cost;
}

uint64_t bpf_tracer_now(const struct bpf_tracer *tracer)
{
    return time_now() - tracer->clock_offset;
}

/* A time namespace shifts our CLOCK_MONOTONIC, and not the programs'. */
static uint64_t find_clock_offset(void)
{
    AUTO_FREE char *line = file_first_line("/proc/self/timens_offsets");
    char *next = line ? strchr(line, ' ') : NULL;
    uint64_t offset = 0;

    if (next) {
        offset = (uint64_t)strtoll(next, &next, 10) * SECOND;
        offset += (uint64_t)strtoll(next, NULL, 10);
    }
    return offset;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static double median(double *runs)
{
    qsort(runs, CALIBRATION_RUNS, sizeof(*runs), compare_numbers);
    return runs[CALIBRATION_RUNS / 2];
}

/* A call that does nothing: how long the tracer says that it takes, and how much longer it does. */
static struct bpf_tracer_cost time_nothing(struct bpf_tracer *tracer)
{
    double insides[CALIBRATION_RUNS];
    double outsides[CALIBRATION_RUNS];

    for (size_t run = 0; run < CALIBRATION_RUNS; run++) {
        uint64_t inside = 0;
        uint64_t start = time_now();
        for (size_t i = 0; i < CALIBRATION_CALLS; i++) {
            syscall(CALL_OF_NOTHING);
            inside += tracer->board->calibration;
        }
        outsides[run] = (double)(time_now() - start - inside) / CALIBRATION_CALLS;
        insides[run] = (double)inside / CALIBRATION_CALLS;
        bpf_tracer_take_records(tracer, NULL, NULL);
    }
    return (struct bpf_tracer_cost){median(insides), median(outsides)};
}

static bool attach_and_calibrate(struct bpf_tracer *tracer, struct error *error)
{
    double untraced = time_nothing(tracer).outside;

    if (programs__attach(tracer->programs) != 0 || run_errand(tracer, ERRAND_COUNT) < 0)
        return error_set_system(error, "cannot attach the BPF programs");
    if (!bpf_tracer_follow_child(tracer, getpid(), TASK_CALIBRATING, error))
        return false;

    tracer->cost = time_nothing(tracer);
    tracer->cost.outside = tracer->cost.inside > 0 ? MAX(tracer->cost.outside - untraced, 0) : 0;
    if (!set_state(tracer, getpid(), NULL))
        return error_set_system(error, "cannot end the tracer's calibration");

    AUTO_FREE latency_cell_list cells = {0};
    uint64_t skipped;
    bpf_tracer_take_cells(tracer, true, &cells);
    bpf_tracer_take_losses(tracer, &skipped);
    return true;
}

static uint32_t choose_table_size(const struct tracer_settings *settings)
{
    uint32_t size = FEWEST_CELLS;

    while (size < CELLS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN))
        size *= 2;
    return settings->keeps_events ? 1 : size;
}

static bool load(struct bpf_tracer *tracer, struct tracer_settings settings, uint64_t ring_size,
                 struct error *error)
{
    struct programs *programs = tracer->programs = programs__open();
    if (!programs)
        return error_set_system(error, "cannot open the BPF programs");

    tracer->table_size = settings.table_size = choose_table_size(&settings);
    memcpy((void *)&programs->rodata->settings, &settings, sizeof(settings));
    bpf_map__set_max_entries(programs->maps.cells, 2 * settings.table_size);
    bpf_map__set_max_entries(programs->maps.records, (uint32_t)ring_size);
    if (programs__load(programs) != 0)
        return error_set_system(error, "the kernel refused the BPF programs");

    void *cells = mmap(NULL, 2 * tracer->table_size * sizeof(struct latency_cell),
                       PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(programs->maps.cells), 0);
    if (cells == MAP_FAILED)
        return error_set_system(error, "cannot map the kernel's totals");

    tracer->cells = cells;
    tracer->board = &programs->bss->board;
    tracer->ring = ring_buffer__new(bpf_map__fd(programs->maps.records), take_record, tracer, NULL);
    return tracer->ring || error_set_system(error, "cannot map the kernel's ring buffer");
}

struct bpf_tracer *bpf_tracer_open(const struct tracer_settings *settings, uint64_t ring_size,
                                   struct error *error)
{
    struct bpf_tracer *tracer = memory_new(struct bpf_tracer);

    loading_choose_log();
    tracer->clock_offset = find_clock_offset();
    if (load(tracer, *settings, ring_size, error) && attach_and_calibrate(tracer, error))
        return tracer;

    struct bpf_support support = requirements_survey();
    requirements_explain(&support, error);
    bpf_tracer_close(tracer);
    return NULL;
}

void bpf_tracer_close(struct bpf_tracer *tracer)
{
    if (!tracer)
        return;

    if (tracer->cells)
        munmap(tracer->cells, 2 * tracer->table_size * sizeof(struct latency_cell));
    ring_buffer__free(tracer->ring);
    programs__destroy(tracer->programs);
    free(tracer);
}
