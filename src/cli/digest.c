#include "cli/digest.h"

#include "analysis/tree/report.h"
#include "base/escape.h"
#include "cli/console.h"
#include "cli/reading.h"
#include "os/time.h"
#include "views/render/short_names.h"
#include "views/report/waits.h"

#include <sys/stat.h>

#define MOST_ROWS 5
#define LEAST_PERCENT 1
#define FEWEST_SAMPLES 50

/* A wait that is shorter than this part of the running time is not worth a line. */
#define SLIGHT_PART 10

/* For each pass over the file. */
#define PATIENCE SECOND

/* Off a terminal too, since these lines are for a reader. */
#define USUAL_WIDTH 100

struct digest {
    const char *path;
    struct output output;
};

/* How much the waits matter, beside the work. */
enum wait_weight {
    WAITS_SLIGHT,
    WAITS_IDLE, /* none that counts, and yet the program seldom ran */
    WAITS_NOTABLE,
    WAITS_DOMINANT,
};

struct wait_verdict {
    enum wait_weight weight;
    char *worst; /* in words, if they are notable or more */
    uint64_t running;
    uint64_t waiting; /* less the idle time */
    bool is_too_large;
};

static bool start_reading(struct reading *reading, const char *path)
{
    AUTO_FREE option_group_list unused = {0};
    AUTO_FREE text_list paths = {0};

    input_start(&reading->input, &unused);
    vector_push(&paths, (char *)path);
    reading->input.images.is_offline = true;
    reading->pass.deadline = time_now() + PATIENCE;
    return input_prepare(&reading->input, &paths, IGNORED_ERROR);
}

static void end_reading(struct reading *reading)
{
    pass_free(&reading->pass);
    input_free(&reading->input);
}

static void print_function(const struct digest *digest, const struct report_part *part,
                           const struct row *row, struct short_names *names)
{
    const struct catalog *catalog = part->profile->catalog;
    const char *module = catalog_module_name(catalog, row->function);
    struct spare_name spare;
    AUTO_FREE char *note = text_copy(module);

    if (catalog->functions.items[row->function].is_inlined)
        text_append(&note, ", ", "inlined");
    if (row->knows_calls && row->calls) {
        AUTO_FREE char *calls =
            text_format("%s call%s", units_count(row->calls).text, units_plural(row->calls));
        text_append(&note, ", ", calls);
    }

    AUTO_FREE char *name = short_names_fit_among(
        names, catalog, catalog_function_name(catalog, row->function, &spare),
        output_room(&digest->output, strlen("  100.0%    ") + (note ? strlen(note) : 0)));
    fprintf(digest->output.file, "  %6s  %s%s", figure_share(row->self, part->total).text, name,
            note ? "  " : "");
    output_line(&digest->output, INK_FAINT, "%s", note ? note : "");
}

static void print_rows(const struct digest *digest, const struct report_part *part)
{
    const struct profile *profile = part->profile;
    struct short_names names = {0};
    bool has_few = track_type_is_sampled(profile->type) && profile->samples < FEWEST_SAMPLES;

    if (has_few)
        output_line(&digest->output, INK_STRONG,
                    "Top functions, of only %s sample%s:", units_count(profile->samples).text,
                    units_plural(profile->samples));
    else
        output_line(&digest->output, INK_STRONG, "Top functions, of %s:",
                    figure_with_unit((double)part->total, profile->type->unit).text);
    for (size_t i = 0; i < part->shown; i++) {
        const struct row *row = &part->rows.items[i];
        if (!i || row->self >= MAX(part->total / 100 * LEAST_PERCENT, 1))
            print_function(digest, part, row, &names);
    }
    short_names_free(&names);
}

/* Returns whether `sonde report` has anything to show. */
static bool print_functions(const struct digest *digest)
{
    struct reading reading = {0};
    struct pass *pass = &reading.pass;
    struct report report = {.limit = MOST_ROWS};
    struct error error = {0};

    bool ok = start_reading(&reading, digest->path);
    reading.input.wants_only_totals = reading.input.ignores_threads = true;
    ok = ok && pass_open(pass, &reading, &reading.input.filter, 0, &error);
    if (ok)
        pass_add_supplements(pass, &reading);
    ok = ok && pass_fold(pass, &reading, GROUP_NOTHING, &error);
    if (ok)
        report_fill(&report, &pass->profile, &pass->supplements);

    bool has_rows = report.whole.rows.count;
    if (report.whole.total)
        print_rows(digest, &report.whole);
    else if (ok)
        output_line(&digest->output, INK_PLAIN, "It did too little work to rank its functions.");
    else if (error.code == ERROR_LIMIT)
        output_line(&digest->output, INK_PLAIN, "The recording is too large to summarise here.");
    report_free(&report);
    end_reading(&reading);
    return has_rows || error.code == ERROR_LIMIT;
}

static void weigh_waits(const struct wait_profile *waits, struct wait_verdict *verdict)
{
    const struct wait_group *worst = wait_profile_worst(waits);
    uint64_t longest_life = 0;

    vector_each(thread, &waits->threads) {
        uint64_t waiting = thread->states[STATE_READY] + thread->states[STATE_BLOCKED];

        verdict->running += thread->states[STATE_RUNNING];
        verdict->waiting += waiting - thread->idle;
        longest_life = MAX(longest_life, waiting + thread->states[STATE_RUNNING]);
    }

    /* An idle server can spend more of its little time in being woken than in running. */
    bool is_held_up =
        worst && worst->state == STATE_BLOCKED && worst->totals.time > verdict->running;
    if (!is_held_up && verdict->running + verdict->waiting < longest_life / SLIGHT_PART)
        verdict->weight = WAITS_IDLE;
    else if (worst && verdict->waiting > verdict->running)
        verdict->weight = WAITS_DOMINANT;
    else if (worst && worst->totals.time > verdict->running / SLIGHT_PART)
        verdict->weight = WAITS_NOTABLE;

    if (verdict->weight >= WAITS_NOTABLE)
        verdict->worst = waits_describe(waits, worst);
}

/* The tasks of an RTOS share one processor, so their waiting says nothing by itself. */
static struct wait_verdict judge_waits(const char *path)
{
    struct reading reading = {0};
    struct pass *pass = &reading.pass;
    struct wait_verdict verdict = {0};
    struct error error = {0};

    bool ok = start_reading(&reading, path);
    reading.input.track = TRACK_STATES;
    if (ok && pass_open(pass, &reading, &reading.input.filter, HAS_TIMELINE, &error) &&
        !(pass->stream->choice.type->capabilities & HAS_TASKS)) {
        struct wait_profile *waits = wait_profile_create(pass->stream->catalog, NULL);

        if (pass_drain(pass, &waits->intervals.sink, false, &error)) {
            wait_profile_finish(waits);
            weigh_waits(waits, &verdict);
        }
        wait_profile_free(waits);
    }
    verdict.is_too_large = error.code == ERROR_LIMIT;
    end_reading(&reading);
    return verdict;
}

/* Indented, and broken at blanks. */
static void print_wrapped(const struct output *output, const char *text)
{
    size_t room = output_room(output, strlen("  "));

    while (*text) {
        const char *blank = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
        int length = (int)(blank ? (size_t)(blank - text) : strlen(text));

        output_line(output, INK_PLAIN, "  %.*s", length, text);
        text += length + !!blank;
    }
}

static void print_waits(const struct digest *digest, const struct wait_verdict *verdict)
{
    const struct output *output = &digest->output;
    struct figure running = units_time((double)verdict->running);
    struct figure waiting = units_time((double)verdict->waiting);

    if (verdict->weight == WAITS_IDLE)
        output_line(output, INK_STRONG, "It was mostly idle, and ran for %s.", running.text);
    else if (verdict->weight == WAITS_DOMINANT)
        output_line(output, INK_STRONG,
                    "It waited (%s) more than it ran (%s). Top wait:", waiting.text, running.text);
    else if (verdict->weight == WAITS_NOTABLE)
        output_line(output, INK_STRONG, "It ran for %s, and waited for %s. Top wait:", running.text,
                    waiting.text);
    if (verdict->worst)
        print_wrapped(output, verdict->worst);
}

static void suggest(const struct digest *digest, const char *command, const char *purpose)
{
    AUTO_FREE char *safe = text_format("%s%s", *digest->path == '-' ? "./" : "", digest->path);
    AUTO_FREE char *quoted = escape_command((char *[]){safe, NULL});
    bool is_default = strcmp(digest->path, DEFAULT_RECORDING) == 0;
    AUTO_FREE char *line =
        text_format("  sonde %s%s%s%*s", command, is_default ? "" : " ", is_default ? "" : quoted,
                    (int)(strlen("waits --all  ") - strlen(command)), "");

    output_put(&digest->output, INK_PLAIN, line);
    output_line(&digest->output, INK_FAINT, "# %s", purpose);
}

static void print_next(const struct digest *digest, const struct wait_verdict *verdict,
                       bool has_functions)
{
    const char *purpose = "where threads waited, and for whom";

    output_line(&digest->output, INK_STRONG, "Next:");
    if (verdict->weight == WAITS_IDLE)
        suggest(digest, "waits --all", "what the idle threads were waiting for");
    if (verdict->weight == WAITS_DOMINANT)
        suggest(digest, "waits", purpose);
    if (has_functions)
        suggest(digest, "report", "every function");
    if (verdict->weight == WAITS_NOTABLE || verdict->is_too_large)
        suggest(digest, "waits", purpose);
    suggest(digest, "view", "a flame graph and a timeline, in a browser");
}

void digest_print(const char *path)
{
    struct digest digest = {path, console_messages()};
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;

    if (!digest.output.width)
        digest.output.width = USUAL_WIDTH;

    /* What matters most comes first. */
    struct wait_verdict verdict = judge_waits(path);
    if (verdict.weight != WAITS_NOTABLE)
        print_waits(&digest, &verdict);
    bool has_functions = print_functions(&digest);
    if (verdict.weight == WAITS_NOTABLE)
        print_waits(&digest, &verdict);
    if (verdict.is_too_large)
        output_line(&digest.output, INK_PLAIN, "It has too many waits to summarise here.");

    if (has_functions || verdict.weight != WAITS_SLIGHT || verdict.is_too_large)
        print_next(&digest, &verdict, has_functions);
    free(verdict.worst);
}
