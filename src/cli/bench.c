#include "bench/scratch.h"
#include "bench/sweep.h"
#include "bench/words.h"
#include "capture/syscalls/names.h"
#include "cli/command.h"
#include "cli/console.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define DEFAULT_PRECISION 1.0

struct bench_settings {
    struct sweep sweep;
    text_list calls;
    const char *wrapper;
    const char *versus;
    const char *depths;
    const char *layers;
    const char *rules;
    const char *precision;
    const char *limit;
    int format;

    text_list words; /* of the wrapper or the second command */
    double most_overhead;
};

#define SETTING(member) offsetof(struct bench_settings, member)

static const struct option_spec test_options[] = {
    {"landlock", 0, OPTION_LIST, SETTING(sweep.grants), "PATH:RIGHTS",
     "allow only this; rights are r, w, x, or names such as read_file"},
    {"layers", 0, OPTION_TEXT, SETTING(layers), "LIST", "apply the ruleset this many times"},
    {"rules", 0, OPTION_TEXT, SETTING(rules), "LIST", "pad the ruleset to this many rules"},
    {"wrap", 0, OPTION_TEXT, SETTING(wrapper), "CMD",
     "run the workload as this command's last words"},
    {"versus", 0, OPTION_TEXT, SETTING(versus), "CMD", "run this in the place of COMMAND"},
    {0},
};

static const struct option_spec workload_options[] = {
    {"micro", 0, OPTION_CHOICE, SETTING(sweep.micro), MICRO_CHOICES, "one call, over and over"},
    {"path-depth", 0, OPTION_TEXT, SETTING(depths), "LIST",
     "components in the path, for openat and stat (default: 1)"},
    {"ignore-failure", 0, OPTION_FLAG, SETTING(sweep.may_fail), NULL,
     "go on if the command's exit status is not 0"},
    {0},
};

static const struct option_spec bench_options[] = {
    {"calls", 'e', OPTION_LIST, SETTING(calls), "LIST",
     "only these calls, as for `sonde record syscalls`"},
    {"precision", 0, OPTION_TEXT, SETTING(precision), "PERCENT",
     "stop when each interval is within this much either way (default: 1)"},
    {"duration", 0, OPTION_TIME, SETTING(sweep.duration), "TIME",
     "or after this long in all (default: 8s for each comparison)"},
    {"cpu", 0, OPTION_NUMBER, SETTING(sweep.cpu), "N", "run on this CPU (default: the last)"},
    {"no-pin", 0, OPTION_FLAG, SETTING(sweep.is_unpinned), NULL, "use every CPU"},
    {"format", 0, OPTION_CHOICE, SETTING(format), VERDICT_FORMAT_CHOICES, "(default: table)"},
    {"fail-above", 0, OPTION_TEXT, SETTING(limit), "PERCENT",
     "exit with 3 if a whole interval lies above this"},
    {0},
};

static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
    interruption = number;
}

static void show_progress(double fraction)
{
    console_progress("comparing", fraction);
}

/* "1,2,4" or "1..4". With no text, the list has just `usual`. */
static bool parse_counts(const char *option, const char *text, uint64_t usual, uint64_t most,
                         count_list *counts, struct error *error)
{
    AUTO_FREE char *copy = text_copy(text);
    char *rest = copy;
    bool ok = true;

    if (!text)
        vector_push(counts, usual);
    for (char *word; ok && (word = strsep(&rest, ","));) {
        char *dots = strstr(word, "..");
        uint64_t first = 0;
        uint64_t last = 0;
        if (dots)
            *dots = '\0';

        ok = units_parse_count(word, &first, error) &&
             units_parse_count(dots ? dots + 2 : word, &last, error) && first && first <= last &&
             last <= most;
        while (ok && first <= last)
            vector_push(counts, first++);
    }
    return ok || error_set(error, ERROR_USAGE,
                           "--%s: '%s' is not a list of numbers from 1 to %" PRIu64
                           ", such as 1,2,4 or 1..4",
                           option, text, most);
}

static bool parse_percent(const char *option, const char *text, double *percent,
                          struct error *error)
{
    return !text || units_parse_percent(text, percent, error) ||
           error_prefix(error, "--%s", option);
}

static bool split_command(struct bench_settings *settings, struct error *error)
{
    const char *text = settings->wrapper ? settings->wrapper : settings->versus;
    if (!text)
        return true;

    if (!words_split(text, &settings->words, error))
        return false;

    vector_push(&settings->words, NULL);
    *(settings->wrapper ? &settings->sweep.wrapper : &settings->sweep.versus) =
        settings->words.items;
    return true;
}

static bool check_choices(const struct bench_settings *settings, struct error *error)
{
    const struct sweep *sweep = &settings->sweep;

    if ((sweep->grants.count > 0) + !!settings->wrapper + !!settings->versus != 1) {
        error_set(error, ERROR_USAGE, "give one of --landlock, --wrap and --versus");
        return error_advise(error, "as in: sonde bench --landlock /:rx --micro openat");
    }
    if ((sweep->micro != MICRO_NONE) == !!sweep->command) {
        error_set(error, ERROR_USAGE, "give one workload: --micro NAME, or a command after --");
        return error_advise(error, "the names are " MICRO_CHOICES);
    }
    if (settings->versus && !sweep->command)
        return error_set(error, ERROR_USAGE,
                         "--versus takes the place of a command, so not of --micro");
    if ((settings->layers || settings->rules) && !sweep->grants.count)
        return error_set(error, ERROR_USAGE, "--layers and --rules are for --landlock");
    if (settings->depths && !micro_has_path(sweep->micro))
        return error_set(error, ERROR_USAGE, "--path-depth is for --micro openat and --micro stat");
    if (sweep->is_unpinned && sweep->cpu != ANY_CPU)
        return error_set(error, ERROR_USAGE, "--cpu and --no-pin do not go together");
    return true;
}

static bool understand(struct bench_settings *settings, struct error *error)
{
    struct sweep *sweep = &settings->sweep;
    double precision = DEFAULT_PRECISION;
    if (!check_choices(settings, error))
        return false;

    if (!settings->calls.count && sweep->micro != MICRO_NONE)
        vector_push(&settings->calls, (char *)micro_calls(sweep->micro));
    bool ok = syscalls_choose(&settings->calls, &sweep->tracing, error) &&
              ruleset_check(&(struct ruleset){sweep->grants}, error) &&
              split_command(settings, error) &&
              parse_counts("path-depth", settings->depths, micro_has_path(sweep->micro),
                           DEEPEST_PATH, &sweep->depths, error) &&
              parse_counts("layers", settings->layers, sweep->grants.count > 0, MOST_LAYERS,
                           &sweep->layers, error) &&
              parse_counts("rules", settings->rules, 0, MOST_RULES, &sweep->rules, error) &&
              parse_percent("precision", settings->precision, &precision, error) &&
              parse_percent("fail-above", settings->limit, &settings->most_overhead, error);
    sweep->precision = precision / 100;
    return ok;
}

/* Noise alone must not fail a build, so it takes the whole interval. */
static bool passes_gate(const struct bench_results *results, double limit)
{
    bool passes = true;

    vector_each(comparison, &results->comparisons) {
        vector_each(measure, &comparison->measures) {
            struct overhead overhead = bench_results_overhead(measure);
            bool fails = overhead.low > limit;
            if (overhead.estimate > limit)
                console_say("%s%s is %.1f%% slower, %s %g%%", measure->name,
                            measure->is_traced ? "" : ", with no tracer,", overhead.estimate,
                            fails ? "which is above" : "but not certainly above", limit);
            passes = passes && !fails;
        }
    }
    return passes;
}

static int compare(struct bench_settings *settings)
{
    struct sigaction action = {.sa_handler = note_interruption,
                               .sa_flags = SA_RESTART | SA_RESETHAND};
    struct output output = console_results();
    struct bench_results results = {0};
    struct error error;

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    bool ok = sweep_run(&settings->sweep, &results, &error);
    console_end_progress();

    if (ok)
        bench_results_print(&results, settings->format, &output);
    fflush(output.file);
    vector_each(warning, &results.diagnostics.warnings)
        console_say("warning: %s", warning->text);

    int status = ok ? EXIT_SUCCESS : console_error(&error);
    if (ok && settings->limit && !passes_gate(&results, settings->most_overhead))
        status = EXIT_GATE;
    bench_results_free(&results);
    return interruption ? 128 + interruption : status;
}

/* A sandbox may forbid whatever would run at exit. */
static _Noreturn void run_worker(char **arguments)
{
    struct error error;
    _exit(worker_run(arguments, &error) ? EXIT_SUCCESS : console_error(&error));
}

static int run_bench(char **arguments)
{
    if (arguments[0] && strcmp(arguments[0], WORKER_FLAG) == 0)
        run_worker(arguments + 1);

    struct command_line line = {.command = &bench_command};
    struct error error;
    struct bench_settings settings = {
        .sweep.micro = MICRO_NONE,
        .sweep.cpu = ANY_CPU,
        .sweep.is_interrupted = &interruption,
        .sweep.show_progress = show_progress,
    };
    command_add_options(&line, "What to test", test_options, &settings);
    command_add_options(&line, "The workload", workload_options, &settings);
    command_add_options(&line, "Options", bench_options, &settings);

    int status = command_parse(&line, arguments, OPERANDS_ARE_COMMAND);
    settings.sweep.command = line.parsed.command;
    if (status == GO_ON)
        status = understand(&settings, &error) ? compare(&settings)
                                               : command_misused(&bench_command, &error);

    text_list_free(&settings.words);
    vector_free(&settings.sweep.depths);
    vector_free(&settings.sweep.layers);
    vector_free(&settings.sweep.rules);
    command_line_free(&line);
    return status;
}

const struct command bench_command = {
    .name = "bench",
    .usage =
        "(--landlock PATH:RIGHTS... | --wrap CMD | --versus CMD) (--micro NAME | -- COMMAND...)",
    .summary = "how much slower each system call is in a sandbox",
    .examples = "sonde bench --landlock /:rx --micro openat --path-depth 1,10 --layers 1,4\n"
                "sonde bench -e %file --landlock /usr:rx --landlock /etc:r -- find /usr/include\n"
                "sonde bench --wrap 'strace -f -o /dev/null' --micro getppid\n"
                "sonde bench --versus ./new --fail-above 5 -- ./old\n",
    .run = run_bench,
};
