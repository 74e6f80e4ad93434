#include "analysis/tree/adaptive.h"
#include "cli/capturing.h"
#include "cli/console.h"
#include "input/selection.h"
#include "os/files.h"
#include "os/time.h"
#include "views/report/report_formats.h"
#include "views/top/screen.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define STANDARD_STREAMS 3
#define SHORTEST_PERIOD (20 * MILLISECOND)
#define FINAL_ROWS 20
#define MOST_HELD_SHOWN (64 * KIBIBYTE)

struct top {
    struct capturing capturing;
    struct watcher watcher;
    struct screen *screen;
    uint64_t final_rows;
    struct stream chosen; /* only its catalog and its choice */
    struct forest forest; /* of the recorder's own trees */
    struct supplements supplements;

    /* While the screen is up, the command's output and our own messages are held in a file. */
    FILE *terminal[STANDARD_STREAMS];
    int held;
};

static const struct option_spec top_options[] = {
    {"interval", 0, OPTION_TIME, offsetof(struct top, watcher.period), "TIME",
     "between updates (default: 500ms)"},
    {"limit", 'n', OPTION_NUMBER, offsetof(struct top, final_rows), "N",
     "rows in the table that is left at the end; 0 for all (default: 20)"},
    {"output", 'o', OPTION_TEXT, offsetof(struct top, capturing.plan.destination.path), "FILE",
     "the key w saves it, numbered (default: top.sonde, so top.1.sonde)"},
    {0},
};

static void save(struct top *top, struct recorder *recorder)
{
    struct error error;
    AUTO_FREE char *name = destination_snapshot(&recorder->destination, &error);
    AUTO_FREE char *text = name ? text_format("saved %s", name) : text_copy(error.cause);

    screen_say(top->screen, text);
    console_say("%s", text);
}

static void attend(struct watcher *watcher, struct recorder *recorder)
{
    struct top *top = CONTAINER_OF(watcher, struct top, watcher);
    struct pollfd terminal = {watcher->descriptor, 0, 0};
    enum screen_request request;

    while ((request = screen_read_keys(top->screen)) == SCREEN_SAVE)
        save(top, recorder);
    if (request == SCREEN_QUIT || poll(&terminal, 1, 0) > 0)
        recorder->should_stop = true;
}

static void look(struct watcher *watcher, struct recorder *recorder)
{
    struct top *top = CONTAINER_OF(watcher, struct top, watcher);

    screen_update(top->screen, &top->forest, &top->supplements, time_now() - recorder->start);
    attend(watcher, recorder);
}

static bool hold_output(struct top *top, struct error *error)
{
    top->held = file_open_temporary(error);
    if (top->held < 0)
        return false;

    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fcntl(top->held, F_SETFL, O_APPEND);
    for (int stream = 0; stream < STANDARD_STREAMS; stream++) {
        top->terminal[stream] =
            fdopen(fcntl(stream, F_DUPFD_CLOEXEC, STANDARD_STREAMS), stream ? "w" : "r");
        dup2(stream ? top->held : nothing, stream);
    }
    return true;
}

static void release_output(struct top *top)
{
    static char text[MOST_HELD_SHOWN];
    uint64_t size = (uint64_t)MAX(lseek(top->held, 0, SEEK_END), 0);
    uint64_t start = size - MIN(size, sizeof(text));

    for (int stream = 0; stream < STANDARD_STREAMS; stream++) {
        dup2(fileno(top->terminal[stream]), stream);
        fclose(top->terminal[stream]);
    }
    if (start)
        console_say("the command wrote %s; here is the end of it", units_size(size).text);

    ssize_t got = file_read_at(top->held, text, sizeof(text), start);
    fwrite(text, 1, (size_t)MAX(got, 0), stdout);
    close(top->held);
}

static void print_final_table(struct top *top)
{
    struct output output = console_results();
    struct report report = {.limit = top->final_rows};
    struct profile profile;
    struct error unused;

    forest_profile(&top->forest, &profile);
    adaptive_check(&profile);
    supplements_finish(&top->supplements, &profile);
    report_fill(&report, &profile, &top->supplements);
    report_table(&report, &output, &unused);
    report_free(&report);
    profile_free(&profile);
    console_caveats(top->chosen.catalog);
}

static bool open_screen(struct top *top, struct error *error)
{
    const struct recorder_plan *plan = &top->capturing.plan;
    AUTO_FREE char *title = text_format("sonde top %s", plan->source->name);

    if (plan->capture.command)
        text_append(&title, " ", path_base(plan->capture.command[0]));
    top->screen =
        screen_open(top->terminal[STDIN_FILENO], top->terminal[STDOUT_FILENO], title, error);
    top->watcher.descriptor = fileno(top->terminal[STDIN_FILENO]);
    return top->screen;
}

static void listen_in(struct top *top, struct destination *destination)
{
    struct track_choice *choice = &top->chosen.choice;

    top->chosen.catalog = destination->catalog;
    selection_choose(&(struct selection){TRACK_KINDS, .has_companions = true}, &top->chosen,
                     &(struct error){0});
    choice->is_fixed = true;
    top->forest = (struct forest){destination->catalog, choice};
    vector_each(tree, &destination->trees) {
        if (!((*tree)->type->capabilities & (HAS_HOST | IS_LEFT_OUT)))
            top->forest.trees[(*tree)->type->kind] = *tree;
    }

    /* The screen does not show states, but a file that is saved has them. */
    if (choice->all_kinds & TRACK_BIT(TRACK_STATES))
        catalog_find_type(destination->catalog, TRACK_STATES)->capabilities &=
            ~(unsigned)IS_LEFT_OUT;

    supplements_start(&top->supplements, &top->chosen, &top->capturing.images, false);
    supplements_join(&top->supplements, &destination->tee);
    screen_name_tracks(top->screen, choice);
}

static int watch(struct capturing *capturing)
{
    struct top *top = CONTAINER_OF(capturing, struct top, capturing);
    struct recorder recorder;
    struct error error;

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        error_set(&error, ERROR_USAGE, "`sonde top` needs a terminal");
        error_advise(&error, "in a script, use `sonde record` and then `sonde report`");
        return command_misused(&top_command, &error);
    }
    if (!hold_output(top, &error))
        return console_error(&error);
    if (!open_screen(top, &error)) {
        release_output(top);
        return console_error(&error);
    }

    top->watcher.period = MAX(top->watcher.period, SHORTEST_PERIOD);
    int status = recorder_start(&recorder, &capturing->plan, &error);
    if (!status)
        listen_in(top, &recorder.destination);
    bool ok = !status && recorder_run(&recorder, &error);
    screen_close(top->screen);
    if (!status)
        status = capturing_status(&recorder, ok);

    release_output(top);
    if (ok)
        print_final_table(top);
    else
        console_error(&error);
    supplements_free(&top->supplements);
    recorder_free(&recorder);
    return status;
}

static int run_top(char **arguments)
{
    struct top top = {
        .capturing = {&top_command, {NULL, top_options, &top}, watch},
        .watcher = {.period = 500 * MILLISECOND, .look = look, .attend = attend},
        .final_rows = FINAL_ROWS,
    };

    top.capturing.plan = (struct recorder_plan){
        .destination = {.path = "top.sonde", .is_summary = true, .is_transient = true},
        .terminates = true,
        .watcher = &top.watcher,
    };
    return capturing_run(&top.capturing, arguments);
}

const struct command top_command = {
    .name = "top",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .summary = "a live table, with keys to sort, pause and save",
    .examples = "sonde top calls -- ./app\n"
                "sonde top samples -- ./app\n",
    .explain = capturing_list_sources,
    .run = run_top,
};
