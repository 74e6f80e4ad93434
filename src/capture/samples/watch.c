#include "capture/samples/watch.h"

#include "capture/samples/wait_objects.h"
#include "decode/perf/stack.h"

#include <time.h>

#define WORD sizeof(uint64_t)

/* A ring that holds fewer long copies than this gets none. */
#define FEWEST_LONG_COPIES 16

static bool open_rings(struct watch *watch, size_t size, struct error *error)
{
    struct perf_event_attr *attributes = &watch->attributes;

    *attributes = perf_event_describe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
    attributes->sample_type |= PERF_SAMPLE_RAW;
    attributes->sample_period = 1;
    attributes->disabled = attributes->inherit = 0;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    attributes->watermark = 1;
    attributes->wakeup_watermark = (uint32_t)(size / 4);
    attributes->read_format = PERF_READ_LOST;
    if (perf_event_try(attributes))
        attributes->read_format = 0;

    if (!perf_event_open(&watch->output, attributes, &(struct perf_target){PERF_EVERY_PROCESS},
                         error) ||
        !perf_rings_attach(&watch->rings, &watch->output, size, error) ||
        !bpf_watcher_send_to(watch->watcher, &watch->output, error))
        return false;

    watch->keeper = ring_keeper_start(&watch->rings, attributes);
    return true;
}

/* Copies must leave room in a ring for the switches, which cannot be done without. */
static void allow_copies(struct watch *watch)
{
    volatile struct watch_board *board = bpf_watcher_memory(watch->watcher).board;
    int64_t ring_size = (int64_t)watch->rings.rings.items[0].size;

    board->copies_left = ring_size / 2 / STACK_COPY_SIZE;
    board->long_bytes_left = ring_size / LONG_COPY_SIZE >= FEWEST_LONG_COPIES ? ring_size : 0;
}

struct watch *watch_open(struct watch_plan plan, struct sideband *sideband, size_t ring_size,
                         struct error *error)
{
    for (uint32_t call = 0; plan.sees_waits && call < CALL_NUMBERS; call++)
        plan.settings.objects[call] = (uint8_t)wait_object_of(call);

    struct watch *watch = memory_new(struct watch);
    watch->watcher = bpf_watcher_open(&plan, error);
    if (!watch->watcher || !open_rings(watch, ring_size, error)) {
        watch_close(watch);
        return NULL;
    }

    const struct stack_machine *machine = watch->machine = stack_find_machine(NULL);
    watch->lists = (struct code_lists){watch->watcher, sideband,
                                       plan.settings.follows_everyone || plan.settings.cgroup};
    watch->chained = (struct perf_event_attr){.sample_type = PERF_SAMPLE_CALLCHAIN,
                                              .sample_regs_intr = machine->link_register};
    watch->copied = watch->chained;
    watch->copied.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    watch->copied.sample_regs_user = machine->registers;
    watch->copied.exclude_callchain_user = 1;
    allow_copies(watch);
    return watch;
}

void watch_close(struct watch *watch)
{
    if (!watch)
        return;

    bpf_watcher_close(watch->watcher);
    ring_keeper_stop(watch->keeper);
    perf_rings_free(&watch->rings);
    perf_event_close(&watch->output);
    code_lists_free(&watch->lists);
    free(watch);
}

const char *watch_absence_cause(const struct error *absence)
{
    return absence->code == ERROR_PERMISSION ? "this user may not load BPF programs"
                                             : absence->cause;
}

const char *watch_absence_remedy(const struct error *absence)
{
    if (absence->code == ERROR_PERMISSION)
        return "run as root";
    return *absence->remedy ? absence->remedy : "they need Linux 5.15 with BTF";
}

void watch_diagnose(finding_list *findings)
{
    struct watch_plan plan = {.takes_samples = true, .sees_waits = true};
    struct error absence;
    struct bpf_watcher *watcher = bpf_watcher_open(&plan, &absence);

    if (watcher)
        finding_add(findings, VERDICT_GOOD, "stacks and waits",
                    text_copy("the kernel unwinds stacks, and tells who ended each wait"), NULL);
    else
        finding_add(findings, VERDICT_LIMITED, "stacks and waits",
                    text_format("stacks are copied, and waits have no wakers, because %s",
                                watch_absence_cause(&absence)),
                    watch_absence_remedy(&absence));
    bpf_watcher_close(watcher);
}

bool watch_follow(struct watch *watch, uint32_t pid)
{
    return bpf_watcher_set_list(watch->watcher, pid, (struct code_list){0}, true);
}

void watch_enable(struct watch *watch, bool enabled)
{
    bpf_watcher_memory(watch->watcher).board->is_watching = enabled;
}

void watch_drain(struct watch *watch, struct perf_order *order)
{
    if (watch->keeper)
        ring_keeper_drain(watch->keeper, order);
    else
        perf_rings_drain(&watch->rings, &watch->attributes, order);
    allow_copies(watch);
}

bool watch_read(const struct watch *watch, const struct perf_record *record, struct seen *seen)
{
    if (record->attributes != &watch->attributes || record->type != PERF_RECORD_SAMPLE)
        return false;

    seen->words = record->body;
    uint64_t ids = perf_word(&seen->words);
    seen->origin = (struct perf_origin){(uint32_t)ids, (uint32_t)(ids >> 32), PERF_NO_ID,
                                        perf_word(&seen->words)};

    /* Raw data starts with its size. */
    const uint8_t *raw = bytes_take(&seen->words, sizeof(uint32_t) + sizeof(seen->sighting));
    if (raw)
        memcpy(&seen->sighting, raw + sizeof(uint32_t), sizeof(seen->sighting));
    return raw;
}

static struct bytes take_bytes(struct bytes *bytes, size_t size)
{
    const uint8_t *start = bytes_take(bytes, size);
    return bytes_over(start, start ? size : 0);
}

/* A frame in code that had just been replaced is right, and its callers were found by old rules. */
static void cut_at_stale_code(struct code_span stale, struct perf_sample *sample)
{
    for (struct bytes chain = sample->chain; stale.end && bytes_left(&chain);) {
        uint64_t address = perf_word(&chain);
        if (address >= stale.start && address < stale.end) {
            sample->chain.end = chain.next;
            sample->chain_end = CHAIN_END_CUT;
            return;
        }
    }
}

static uint64_t word_at(struct bytes words, size_t index)
{
    bytes_take(&words, index * WORD);
    return perf_word(&words);
}

bool watch_make_sample(const struct watch *watch, const struct seen *seen,
                       struct perf_record *record, struct perf_sample *sample)
{
    static const enum chain_end ends[] = {[WALK_ROOT] = CHAIN_END_ROOT,
                                          [WALK_LOST] = CHAIN_END_LOST,
                                          [WALK_CUT] = CHAIN_END_CUT,
                                          [WALK_NEEDS_COPY] = CHAIN_END_UNKNOWN};
    const struct bpf_sighting *sighting = &seen->sighting;
    const struct stack_machine *machine = watch->machine;
    bool is_copied = sighting->walk == WALK_NEEDS_COPY;
    struct bytes rest = seen->words;

    *sample = (struct perf_sample){seen->origin, .chain_end = ends[sighting->walk]};
    sample->chain = take_bytes(&rest, sighting->chain_words * WORD);
    sample->registers = take_bytes(&rest, is_copied ? MOST_REGISTERS * WORD : 0);
    sample->stack = take_bytes(&rest, is_copied ? sighting->size : 0);
    sample->interrupted_registers = bytes_over(NULL, 0);
    if (is_copied)
        sample->register_abi =
            sighting->flags & SEEN_32_BIT ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    else
        cut_at_stale_code(code_lists_stale(&watch->lists, seen->origin.pid, sighting->version),
                          sample);

    bool is_in_kernel = word_at(sample->chain, 0) == (uint64_t)PERF_CONTEXT_KERNEL;
    sample->address = bytes_left(&sample->chain) ? word_at(sample->chain, 1)
                                                 : word_at(sample->registers, machine->pc);
    if (sighting->type == SIGHTING_SAMPLE) {
        is_in_kernel = sighting->flags & SEEN_IN_KERNEL;
        sample->address = sighting->address;
        sample->period = sighting->value;
        sample->interrupted_registers = bytes_over(&sighting->link, WORD);
    }

    *record = (struct perf_record){PERF_RECORD_SAMPLE,
                                   is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                                   .attributes = is_copied ? &watch->copied : &watch->chained};
    return sample->address;
}

void watch_learn(struct watch *watch, const struct seen *seen)
{
    const struct bpf_sighting *sighting = &seen->sighting;
    if (!(sighting->flags & SEEN_UNKNOWN_CODE) &&
        !code_lists_stale(&watch->lists, seen->origin.pid, sighting->version).end)
        return;

    const struct task *task = map_get_pointer(&watch->lists.sideband->tasks, seen->origin.tid);
    if (task)
        code_lists_update(&watch->lists, task, sighting->exec_id);
}

void watch_note_losses(const struct watch *watch, struct diagnostics *diagnostics)
{
    uint64_t processes = bpf_watcher_memory(watch->watcher).board->lost_processes;
    uint64_t refused = bpf_watcher_memory(watch->watcher).board->refused_copies;
    uint64_t skipped = bpf_watcher_count_skipped(watch->watcher);

    if (refused)
        diagnostics_warn(diagnostics, "stack-copies-refused",
                         "{count} of the stacks of waits and system calls start at " STACK_TRUNCATED
                         ", because the ring had no room for their copies, as can happen just "
                         "after a process starts; raise --buffer",
                         refused);
    if (processes)
        diagnostics_add_gaps(
            diagnostics,
            MESSAGE("waits-threads-lost", "the kernel had no memory to follow some new threads"),
            "free some memory", processes, 0);
    if (skipped)
        diagnostics_add_gaps(
            diagnostics,
            MESSAGE("waits-skipped", "the kernel skipped a BPF program that was running already"),
            "stop other tracers, and record again", 1, skipped);
}
