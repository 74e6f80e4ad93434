#include "bench/paired_runs.h"

#include "bench/recorded_run.h"
#include "bench/words.h"
#include "capture/table.h"
#include "config.h"
#include "os/files.h"
#include "os/time.h"
#include "symbols/names.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A loaded machine can cost a run some samples. One that always has gaps is kept, and fails. */
#define MOST_ATTEMPTS 3

#define EMULATOR "qemu-" HOST_CPU

static const char *const side_names[SIDES] = {"before", "after"};

struct paired_session {
    const struct paired_plan *plan;
    struct diff *diff;
    text_list recorder;
    text_list commands[SIDES];
    char *scratch; /* null if the recordings are kept */
    uint64_t start;
    size_t repeats;
};

/* Samples count processor time, which a competing load changes far less than elapsed time. */
static const char *source_of(const struct paired_plan *plan)
{
    if (plan->source)
        return plan->source;
    if (plan->gate->measure == GATE_ON_CALLS)
        return "calls --adaptive --no-sampler";
    return plan->gate->measure == GATE_ON_INSTRUCTIONS ? "qemu" : "samples";
}

static bool split_source(const struct paired_plan *plan, text_list *words, struct error *error)
{
    size_t first = words->count;

    if (!words_split(source_of(plan), words, error))
        return error_prefix(error, "--record");
    if (!source_table_find(words->items[first], error)) {
        error_advise(error, "name the source first, as in: --record 'samples -F 8000'");
        return error_prefix(error, "--record");
    }
    if (text_list_has(words, "--background") || text_list_has(words, "--"))
        return error_set(error, ERROR_USAGE, "--record takes neither --background nor a command");
    return true;
}

bool paired_runs_check(const struct paired_plan *plan, struct error *error)
{
    text_list words = {0};
    bool ok = split_source(plan, &words, error);

    vector_each(command, &plan->commands)
        ok = ok && words_split(*command, &words, error);
    text_list_free(&words);
    return ok;
}

static bool is_emulated(const struct paired_plan *plan)
{
    return !plan->source && plan->gate->measure == GATE_ON_INSTRUCTIONS;
}

/* QEMU counts neither a fork nor what an exec starts, so a change there would pass any gate. */
static bool check_emulation(const struct diff *diff, struct error *error)
{
    bool has_escaped = diff_has_warning(diff, "processes-unrecorded");

    vector_each(row, &diff->rows)
        has_escaped |= name_matches("*execve", row->name);
    if (!has_escaped)
        return true;

    error_set(error, ERROR_UNSUPPORTED,
              "a command starts other programs or forks, and QEMU cannot count those instructions");
    return error_advise(error, "run the program itself, and not a shell or a script; or use Intel "
                               "PT with --record pt");
}

/* A native program runs under QEMU for this machine, which does not search PATH. */
static bool add_emulator(text_list *command, struct error *error)
{
    vector_each(word, command) {
        if (text_after(path_base(*word), "qemu-") || strstr(*word, "{plugin}"))
            return true;
    }

    AUTO_FREE char *emulator = path_of_command(EMULATOR);
    if (!emulator) {
        error_set(error, ERROR_NOT_FOUND, "counting instructions needs " EMULATOR);
        return error_advise(error, "install qemu-user, or use Intel PT with --record pt");
    }

    char *program = path_of_command(command->items[0]);
    if (!program)
        return error_set(error, ERROR_NOT_FOUND, "there is no program %s", command->items[0]);

    text_replace(&command->items[0], program);
    vector_insert(command, 0, text_copy(emulator));
    return true;
}

static bool prepare_commands(struct paired_session *paired, struct error *error)
{
    const struct paired_plan *plan = paired->plan;
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_set_system(error, "cannot find sonde's own file through /proc");

    vector_push(&paired->recorder, program);
    vector_push(&paired->recorder, text_copy("record"));
    bool ok = split_source(plan, &paired->recorder, error);

    for (enum side_index side = 0; ok && side < SIDES; side++)
        ok = words_split(plan->commands.items[side], &paired->commands[side], error) &&
             (!is_emulated(plan) || add_emulator(&paired->commands[side], error));
    return ok;
}

static bool prepare_folders(struct paired_session *paired, struct error *error)
{
    const char *folder = paired->plan->folder;

    if (!folder) {
        AUTO_FREE char *scratch = text_format("%s/sonde-XXXXXX", file_temporary_directory());
        paired->scratch = text_copy(mkdtemp(scratch));
        return paired->scratch ||
               error_set_system(error, "cannot make a folder in %s", file_temporary_directory());
    }

    if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
        return error_set_system(error, "cannot make the folder %s", folder);

    /* Earlier runs would be taken for these. An empty folder is what a failed attempt leaves. */
    for (enum side_index side = 0; side < SIDES; side++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, side_names[side]);
        rmdir(path);
        if (mkdir(path, ACCESSPERMS) != 0) {
            error_set_system(error, "cannot make the folder %s", path);
            return error_advise(error, "give --save a folder that has no earlier runs");
        }
    }
    return true;
}

/* For the caller to free. Runs count from 1. */
static char *path_of_run(const struct paired_session *paired, enum side_index side, size_t run)
{
    if (paired->scratch)
        return text_format("%s/%s.sonde", paired->scratch, side_names[side]);
    return text_format("%s/%s/%05zu.sonde", paired->plan->folder, side_names[side], run);
}

/* The run may have hung, which the figures of the others cannot show. */
static void leave_out_pair(struct paired_session *paired, enum side_index side, uint64_t began)
{
    size_t pairs = changes_runs(paired->diff);
    AUTO_FREE char *partner = path_of_run(paired, !side, pairs + 1);

    /* `--paired` refuses folders that do not match. */
    unlink(partner);
    if (pairs)
        diff_warn(paired->diff,
                  MESSAGE("run-unfinished",
                          "the last run of the command {side} was ended unfinished after "
                          "{nanoseconds:time}, and its pair is left out",
                          side_names[side], time_now() - began),
                  "if its other runs were much shorter, it may have hung");
}

static enum run_ending run_side(struct paired_session *paired, enum side_index side,
                                struct error *error)
{
    const struct paired_plan *plan = paired->plan;
    size_t runs = paired->diff->sides[side].runs;
    AUTO_FREE char *subject =
        text_format("the command %s, %s,", side_names[side], plan->commands.items[side]);
    AUTO_FREE char *path = path_of_run(paired, side, runs + 1);
    struct recorded_run run = {
        .recorder = &paired->recorder,
        .command = &paired->commands[side],
        .subject = subject,
        .path = path,
        .may_fail = plan->may_fail,
        .deadline = paired->start + plan->duration,
        .is_interrupted = plan->is_interrupted,
    };
    enum run_ending ending = RUN_RECORDED;

    for (size_t attempt = 1; ending == RUN_RECORDED && paired->diff->sides[side].runs == runs;
         attempt++) {
        uint64_t began = time_now();

        paired->repeats += attempt > 1;
        ending = recorded_run(&run, error);
        if (ending == RUN_CUT_SHORT)
            leave_out_pair(paired, side, began);
        if (ending == RUN_RECORDED &&
            !plan->add_run(plan->context, side, path, attempt == MOST_ATTEMPTS, error))
            ending = RUN_FAILED;
    }

    if (paired->scratch)
        unlink(path);
    return ending;
}

static bool has_gaps(const struct diff *diff)
{
    return diff->sides[SIDE_BASE].incomplete_runs || diff->sides[SIDE_TEST].incomplete_runs;
}

/* Returns STOP_NOT_YET if it fails. */
static enum stop_reason run_pairs(struct paired_session *paired, struct stopping *stopping,
                                  struct error *error)
{
    const struct paired_plan *plan = paired->plan;
    unsigned short dice[3];

    memcpy(dice, &paired->start, sizeof(dice));
    for (size_t pairs = 1;; pairs++) {
        enum side_index first = erand48(dice) < 0.5 ? SIDE_BASE : SIDE_TEST;
        enum run_ending ending = run_side(paired, first, error);
        if (ending == RUN_RECORDED)
            ending = run_side(paired, !first, error);

        if (ending == RUN_FAILED || (is_emulated(plan) && !check_emulation(paired->diff, error)))
            return STOP_NOT_YET;
        if (ending == RUN_CUT_SHORT)
            return *plan->is_interrupted ? STOP_AT_INTERRUPT : STOP_AT_DURATION;
        if (has_gaps(paired->diff) && !isnan(plan->gate->limit))
            return STOP_AT_VERDICT;
        if (pairs == plan->most_pairs)
            return STOP_AT_PAIRS;

        enum stop_reason reason = stopping_check(stopping, paired->diff);
        if (reason != STOP_NOT_YET)
            return reason;

        /* A pair that cannot end in time is not begun. */
        uint64_t elapsed = time_now() - paired->start;
        if (elapsed + elapsed / pairs > plan->duration)
            return STOP_AT_DURATION;
        plan->show_progress((double)elapsed / (double)plan->duration);
    }
}

static bool record(struct paired_session *paired, struct diff_session *session, struct error *error)
{
    const struct paired_plan *plan = paired->plan;
    struct stopping stopping = {plan->gate, plan->precision};

    paired->start = time_now();
    enum stop_reason reason = run_pairs(paired, &stopping, error);
    *session =
        (struct diff_session){source_of(plan), reason, time_now() - paired->start, plan->precision};
    if (reason == STOP_NOT_YET)
        return false;

    if (reason == STOP_AT_INTERRUPT && !changes_runs(paired->diff))
        return error_set(error, ERROR_LIMIT, "interrupted before both commands had run");
    if (!changes_runs(paired->diff)) {
        error_set(error, ERROR_LIMIT, "the two commands did not both end within %s",
                  units_time((double)plan->duration).text);
        return error_advise(error, "raise --duration so that there is time for ten runs of each, "
                                   "or give them less work");
    }

    if (reason != STOP_AT_VERDICT && reason != STOP_AT_PRECISION)
        stopping_give_up(&stopping, paired->diff);
    if (paired->repeats)
        diff_warn(paired->diff,
                  MESSAGE("runs-repeated",
                          "{count} recording{} incomplete, and had to be taken again",
                          paired->repeats, paired->repeats == 1 ? " was" : "s were"),
                  NULL);
    return true;
}

bool paired_runs_record(const struct paired_plan *plan, struct diff *diff,
                        struct diff_session *session, struct error *error)
{
    struct paired_session paired = {plan, diff};
    bool ok = prepare_commands(&paired, error) && prepare_folders(&paired, error) &&
              record(&paired, session, error);

    if (paired.scratch)
        rmdir(paired.scratch);
    free(paired.scratch);
    text_list_free(&paired.recorder);
    text_list_free(&paired.commands[SIDE_BASE]);
    text_list_free(&paired.commands[SIDE_TEST]);
    return ok;
}
