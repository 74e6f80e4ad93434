/* Every instruction that QEMU runs, through a TCG plugin. See docs/qemu.md. */
#include "capture/qemu/launch.h"
#include "capture/table.h"
#include "decode/qemu/decoder.h"
#include "decode/qemu/phase_runs.h"
#include "instrument/probe_files.h"
#include "os/files.h"
#include "symbols/rtos/rtos.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* QEMU takes some milliseconds to fill a ring. */
#define IDLE_TIME (500 * MICROSECOND)
#define MOST_WORDS_A_STEP (QEMU_RING_WORDS / 8)

struct qemu_settings {
    text_list phases;
    uint64_t repeat;
    const char *stop_at;
    int rtos;
};

struct qemu_capture {
    struct capture capture;
    struct qemu_decoder *decoder;
    struct qemu_region *region;
    struct rtos rtos;
    bool needs_tasks;
    int descriptor;
    char *path; /* of the region, if it has one to remove */

    bool has_started;
    bool names_qemu; /* its command does */
    uint64_t described;
    uint64_t words;
};

#define SETTING(member) offsetof(struct qemu_settings, member)

static const struct option_spec qemu_options[] = {
    {"phase", 0, OPTION_LIST, SETTING(phases), "NAME=START[..END]",
     "mark each run from this function to END, or to its return; repeatable"},
    {"repeat", 0, OPTION_COUNT, SETTING(repeat), "N", "end after N runs of each phase"},
    {"stop-at", 0, OPTION_TEXT, SETTING(stop_at), "SYMBOL", "end when the code gets here"},
    {"rtos", 0, OPTION_CHOICE, SETTING(rtos), RTOS_CHOICES, RTOS_HELP},
    {0},
};

static struct qemu_capture *qemu_of(struct capture *capture)
{
    return CONTAINER_OF(capture, struct qemu_capture, capture);
}

#define TASKS_NEED                                                                            \
    "QEMU in system mode, with one processor, that lets a plugin read memory: 9.2 or later, " \
    "or one that is built with modules"

static void start_tasks(struct qemu_capture *qemu)
{
    struct catalog *catalog = qemu->capture.stream.catalog;

    if (qemu->region->watches_tasks) {
        rtos_describe(&qemu->rtos, catalog);
        return;
    }
    qemu_decoder_forgo_tasks(qemu->decoder);
    diagnostics_warn(diagnostics_of(catalog), "tasks-unseen",
                     "tasks are not shown, as that needs " TASKS_NEED);
}

static bool has_started(struct qemu_capture *qemu)
{
    const struct qemu_region *region = qemu->region;

    if (qemu->has_started || __atomic_load_n(&region->state, __ATOMIC_ACQUIRE) != QEMU_RECORDING ||
        region->family >= QEMU_FAMILIES)
        return qemu->has_started;

    AUTO_FREE char *target =
        text_copy_bytes(region->target, strnlen(region->target, sizeof(region->target)));
    metadata_set(metadata_of(qemu->capture.stream.catalog), METADATA_EMULATOR,
                 "QEMU for {target} in {mode} mode, with plugin interface {interface}", target,
                 region->is_system ? "system" : "user", region->interface);
    if (qemu->rtos.kind)
        start_tasks(qemu);
    qemu_decoder_start(qemu->decoder, region->family, region->is_system);
    qemu->has_started = true;
    return true;
}

static uint32_t ring_count(const struct qemu_region *region)
{
    uint32_t count = __atomic_load_n(&region->ring_count, __ATOMIC_ACQUIRE);

    return MIN(count, QEMU_MOST_PROCESSORS);
}

static bool read_table(struct qemu_capture *qemu, struct error *error)
{
    uint64_t start = qemu->described;
    uint64_t size = __atomic_load_n(&qemu->region->table_size, __ATOMIC_ACQUIRE);

    qemu->described = MIN(MAX(size, start), QEMU_TABLE_SIZE);
    return qemu_decoder_describe(
        qemu->decoder, bytes_over(qemu->region->table + start, qemu->described - start), error);
}

/* Takes at most `most` words of each ring. */
static bool drain(struct qemu_capture *qemu, uint64_t most, struct sink *sink, struct error *error)
{
    struct qemu_region *region = qemu->region;

    for (uint32_t index = 0; has_started(qemu) && index < ring_count(region); index++) {
        struct qemu_ring *ring = &region->rings[index];
        uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
        uint64_t tail = ring->tail;

        /* The table is read after the head, so it has every block that the words name. */
        if (!read_table(qemu, error))
            return false;
        for (uint64_t left = MIN(head - tail, most); left;) {
            size_t start = tail % QEMU_RING_WORDS;
            size_t count = MIN(left, QEMU_RING_WORDS - start);
            if (!qemu_decoder_take(qemu->decoder, index, &region->words[index][start], count, sink,
                                   error))
                return false;

            left -= count;
            tail += count;
            qemu->words += count;
            __atomic_store_n(&ring->tail, tail, __ATOMIC_RELEASE);
        }
    }
    return true;
}

static enum step step_qemu(struct stream *stream, struct sink *sink, struct error *error)
{
    struct qemu_capture *qemu = CONTAINER_OF(stream, struct qemu_capture, capture.stream);
    uint64_t before = qemu->words;

    if (__atomic_load_n(&qemu->region->has_full_table, __ATOMIC_ACQUIRE))
        return STEP_END;
    if (!drain(qemu, MOST_WORDS_A_STEP, sink, error))
        return STEP_FAILED;
    if (qemu_decoder_is_done(qemu->decoder))
        return STEP_END;

    /* Reading close behind the plugin would take each cache line from it as it writes. */
    return qemu->words - before >= MOST_WORDS_A_STEP ? STEP_BUSY : STEP_IDLE;
}

static void pause_qemu(struct capture *capture, bool paused)
{
    qemu_decoder_pause(qemu_of(capture)->decoder, paused);
}

/* What is held back decides between tasks, so the figures would depend on when it was let go. */
static bool flush_qemu(struct capture *capture, struct sink *sink, bool to_now, struct error *error)
{
    struct qemu_capture *qemu = qemu_of(capture);

    return !to_now || (drain(qemu, QEMU_RING_WORDS, sink, error) &&
                       qemu_decoder_flush(qemu->decoder, sink, error));
}

/* A fault may have ended QEMU within a block. If it runs on, the balance is some later block's. */
static bool cut_last_blocks(struct qemu_capture *qemu, struct sink *sink, struct error *error)
{
    const struct qemu_region *region = qemu->region;

    for (uint32_t index = 0; index < ring_count(region); index++) {
        uint64_t balance =
            region->has_lone_balance ? region->lone_balance : region->rings[index].balance;
        uint32_t word = QEMU_WORD_CUT | (uint16_t)-balance;
        const struct qemu_ring *ring = &region->rings[index];

        if (balance && ring->head && ring->head == ring->tail &&
            !qemu_decoder_take(qemu->decoder, index, &word, 1, sink, error))
            return false;
    }
    return true;
}

static void judge_run(const struct qemu_capture *qemu, struct diagnostics *diagnostics)
{
    const struct qemu_region *region = qemu->region;
    uint64_t interrupts = qemu_decoder_interrupts(qemu->decoder);

    if (region->is_system && interrupts && !region->has_icount)
        diagnostics_warn(diagnostics, "no-icount",
                         "there were interrupts or faults, and QEMU's timers follow the host's "
                         "clock, so the next run may differ; give QEMU -icount shift=0,sleep=off");
    if (region->has_unchecked_blocks && interrupts)
        diagnostics_warn(diagnostics, "faults-unchecked",
                         "with threads and shared memory, this QEMU cannot show where a fault ends "
                         "a block, so such a block counts whole; QEMU 9.0 and later can");
    if (region->other_processes)
        diagnostics_warn(diagnostics, "processes-unrecorded",
                         "only QEMU's first process was recorded, and not {count} more that it "
                         "forked or that the command started",
                         region->other_processes);
    if (region->has_too_many_tasks)
        diagnostics_check_limit(diagnostics, QEMU_MOST_TASKS, QEMU_MOST_TASKS, "tasks");
    if (region->has_too_many_processors)
        diagnostics_add_gaps(diagnostics,
                             MESSAGE("too-many-processors",
                                     "only {limit} processors or threads are recorded at once",
                                     QEMU_MOST_PROCESSORS),
                             "run fewer", 1, 0);
    if (region->has_full_table)
        diagnostics_add_gaps(
            diagnostics,
            MESSAGE("too-much-code", "the recording ended once QEMU had translated {bytes:size}",
                    QEMU_TABLE_SIZE),
            "record a shorter run, or raise QEMU's tb-size so that it translates less often", 1, 0);
}

static bool is_running(pid_t pid)
{
    return pid > 0 && kill(pid, 0) == 0;
}

static bool stop_qemu(struct capture *capture, struct sink *sink, struct error *error)
{
    struct qemu_capture *qemu = qemu_of(capture);
    bool has_ended = !is_running((pid_t)qemu->region->emulator);

    /* Once it is let go, the plugin writes over what has not been read. */
    bool ok = !sink || qemu->region->has_full_table ||
              (drain(qemu, QEMU_RING_WORDS, sink, error) &&
               (!has_ended || !qemu->has_started || cut_last_blocks(qemu, sink, error)));
    __atomic_store_n(&qemu->region->is_detached, 1, __ATOMIC_RELEASE);

    judge_run(qemu, diagnostics_of(capture->stream.catalog));
    return qemu_decoder_finish(qemu->decoder, sink ? sink : &discarding_sink,
                               ok ? error : IGNORED_ERROR) &&
           ok;
}

static bool explain_absence(const struct qemu_capture *qemu, struct error *error)
{
    if (!qemu->names_qemu) {
        error_set(error, ERROR_TARGET, "the command ran no QEMU that loaded the plugin");
        return error_advise(error, "have it give QEMU -plugin \"$" QEMU_PLUGIN_VARIABLE
                                   "\", or write " QEMU_PLUGIN_PLACEHOLDER
                                   " where its arguments take that value");
    }
    error_set(error, ERROR_TARGET, "QEMU did not load the plugin");
    return error_advise(error,
                        "unless it complained of something else, it was built without plugins, as "
                        "static ones are, or needs a plugin interface after %d (QEMU 11.1)",
                        QEMU_NEWEST_INTERFACE);
}

static bool verify_qemu(struct capture *capture, struct error *error)
{
    const struct qemu_capture *qemu = qemu_of(capture);
    const struct qemu_region *region = qemu->region;

    switch (region->state) {
    case QEMU_UNKNOWN_INTERFACE:
        error_set(error, ERROR_UNSUPPORTED,
                  "this QEMU has version %u of the plugin interface, and sonde knows %d to %d",
                  region->interface, QEMU_OLDEST_INTERFACE, QEMU_NEWEST_INTERFACE);
        return error_advise(error, "use a QEMU from 6.0 to 11.1, or a later sonde");
    case QEMU_UNKNOWN_TARGET:
        error_set(error, ERROR_UNSUPPORTED, "sonde cannot follow the calls of %.*s code",
                  (int)sizeof(region->target), region->target);
        return error_advise(error, "it knows little-endian Arm, AArch64, RISC-V and x86");
    case QEMU_RECORDING:
        if (qemu->needs_tasks && !region->watches_tasks)
            return error_set(error, ERROR_UNSUPPORTED, "--rtos needs " TASKS_NEED);
        if (qemu->words)
            return true;
        error_set(error, ERROR_TARGET, "QEMU loaded the plugin, but emulated no instruction");
        return error_advise(
            error, "plugins need -accel tcg, and not KVM; with -S, it waits for a debugger");
    default:
        return explain_absence(qemu, error);
    }
}

static void close_qemu(struct stream *stream)
{
    struct qemu_capture *qemu = CONTAINER_OF(stream, struct qemu_capture, capture.stream);

    qemu_decoder_free(qemu->decoder);
    if (qemu->region) {
        __atomic_store_n(&qemu->region->is_detached, 1, __ATOMIC_RELEASE);
        munmap(qemu->region, sizeof(*qemu->region));
    }
    if (qemu->descriptor >= 0)
        close(qemu->descriptor);
    if (qemu->path)
        unlink(qemu->path);
    free(qemu->path);
    text_list_free(&qemu->capture.command);
    text_list_free(&qemu->capture.environment);
    free(qemu);
}

/* Another user cannot open this process's descriptors, and so gets a file of their own. */
static int open_region(struct qemu_capture *qemu, const struct account *account)
{
    if (!account)
        return memfd_create("sonde-qemu", MFD_CLOEXEC);

    AUTO_FREE char *path = text_copy("/dev/shm/sonde-qemu-XXXXXX");
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return -1;

    qemu->path = text_copy(path);
    if (fchown(descriptor, account->user, account->group) == 0)
        return descriptor;
    file_close_variable(&descriptor);
    return -1;
}

/* Only the pages that are written take memory. */
static bool make_region(struct qemu_capture *qemu, const struct account *account,
                        struct error *error)
{
    size_t size = sizeof(*qemu->region);

    qemu->descriptor = open_region(qemu, account);
    void *memory = qemu->descriptor >= 0 && ftruncate(qemu->descriptor, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, qemu->descriptor, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        return error_set_system(error, "cannot make the memory that QEMU's plugin writes to");

    qemu->region = memory;
    qemu->region->magic = QEMU_REGION_MAGIC;
    qemu->region->recorder = (uint32_t)getpid();

    const struct rtos *rtos = &qemu->rtos;
    static_assert(RTOS_LONGEST_NAME < QEMU_TASK_NAME_SIZE, "a name must fit");
    qemu->region->rtos = (struct qemu_rtos){
        .current = rtos->current,
        .started = rtos->started,
        .ready_lists = rtos->ready_lists,
        .ready_lists_size = rtos->ready_lists_size,
        .deleted_list = rtos->deleted_list,
        .word_size = rtos->word_size,
        .name = rtos->name.offset,
        .name_size = rtos->name.size,
        .item = rtos->item,
        .owner = rtos->owner,
        .container = rtos->container,
    };
    return true;
}

static struct capture *open_qemu(const void *untyped, const struct capture_plan *plan,
                                 struct error *error)
{
    const struct qemu_settings *settings = untyped;
    char *const *program = qemu_launch_find(plan->command);
    struct qemu_capture *qemu = memory_new(struct qemu_capture);
    struct qemu_plan decoding = {
        plan->catalog,
        plan->images,
        plan->symbolizer,
        &settings->phases,
        settings->repeat,
        settings->stop_at,
        !program || !qemu_launch_is_system(*program),
    };

    qemu->capture = (struct capture){
        .stream = {.catalog = plan->catalog, .step = step_qemu, .close = close_qemu},
        .idle_time = IDLE_TIME,
        .pause = pause_qemu,
        .flush = flush_qemu,
        .stop = stop_qemu,
        .verify = verify_qemu,
    };
    qemu->descriptor = -1;
    qemu->needs_tasks = settings->rtos >= RTOS_FIRST_KIND;
    qemu->names_qemu = program;

    AUTO_FREE char *plugin = probe_files_find_qemu_plugin(error);
    qemu->decoder = plugin ? qemu_decoder_create(&decoding, error) : NULL;
    if (!qemu->decoder || !rtos_find(&qemu->rtos, settings->rtos, plan->images, error) ||
        !make_region(qemu, plan->account, error)) {
        close_qemu(&qemu->capture.stream);
        return NULL;
    }

    AUTO_FREE char *region = qemu->path ? text_copy(qemu->path)
                                        : text_format("/proc/%d/fd/%d", getpid(), qemu->descriptor);
    qemu->capture.command =
        qemu_launch_prepare(plan->command, plugin, region, &qemu->capture.environment);
    if (qemu->rtos.kind)
        qemu_decoder_expect_tasks(qemu->decoder, qemu->region->tasks, qemu->rtos.ready_lists_size);
    qemu_decoder_pause(qemu->decoder, plan->starts_paused);
    return &qemu->capture;
}

static bool check_qemu(const void *untyped, const struct capture_plan *plan, struct error *error)
{
    const struct qemu_settings *settings = untyped;

    if (!plan->command) {
        error_set(error, ERROR_USAGE, "which QEMU command?");
        return error_advise(error, "give it after --, as in: sonde record qemu -- qemu-arm ./app");
    }
    if (settings->repeat && !settings->phases.count)
        return error_set(error, ERROR_USAGE,
                         "--repeat counts the runs of phases: name one with --phase");
    vector_each(phase, &settings->phases) {
        if (!wanted_phases_check(*phase, error))
            return false;
    }
    return true;
}

static void diagnose_qemu(finding_list *findings)
{
    struct error error;
    char *plugin = probe_files_find_qemu_plugin(&error);

    if (plugin)
        finding_add(findings, VERDICT_GOOD, "plugin", plugin, NULL);
    else
        finding_add(findings, VERDICT_BAD, "plugin", text_copy(error.cause), error.remedy);
}

const struct source qemu_source = {
    .name = "qemu",
    .summary = "every instruction of firmware, a kernel or a program, under QEMU",
    .examples = "sonde record qemu --elf fw.elf -- qemu-system-arm -M mps2-an386 -kernel fw.elf\n"
                "sonde record qemu --phase sign=sign_message -- qemu-aarch64 ./app\n"
                "sonde record qemu --elf fw.elf -- make run QEMU_FLAGS='-plugin {plugin}'\n",
    .top_example = "sonde top qemu --elf fw.elf -- qemu-system-arm -M mps2-an386 -kernel fw.elf\n",
    .options = qemu_options,
    .settings_size = sizeof(struct qemu_settings),
    .check = check_qemu,
    .open = open_qemu,
    .diagnose = diagnose_qemu,
};
