#include "cli/console.h"
#include "cli/writing.h"
#include "file/transcode.h"
#include "os/outfile.h"

#include <unistd.h>

static const struct option_spec import_options[] = {
    {"output", 'o', OPTION_TEXT, 0, "FILE",
     "the recording to write; an existing file is kept as .old"},
    {0},
};

static bool check_import(void *settings, struct error *error)
{
    const char *path = *(const char **)settings;

    if (!path) {
        error_set(error, ERROR_USAGE, "where to?");
        return error_advise(error, "name the recording to write, as in: -o profile.sonde");
    }
    return strcmp(path, "-") != 0 || !isatty(STDOUT_FILENO) ||
           error_set(error, ERROR_USAGE, "a recording is not for a terminal");
}

static void show_progress(double fraction)
{
    console_progress("importing", fraction);
}

static bool import(struct reading *reading, void *settings, struct error *error)
{
    const char *path = *(const char **)settings;
    struct pass *pass = &reading->pass;
    struct outfile file;

    if (!pass_open(pass, reading, &reading->input.filter, 0, error) ||
        !writing_may_keep_old(reading, path, error) ||
        !outfile_open(&file, path, OUTFILE_PRIVATE, error))
        return false;

    bool ok = transcode(pass->stream, file.descriptor, path, show_progress, error) &&
              outfile_publish(&file, true, error);
    console_end_progress();
    outfile_close(&file);
    return ok;
}

static int run_import(char **arguments)
{
    const char *path = NULL;
    struct reading_plan plan = {&import_command,       import_options,           (void *)&path,
                                .check = check_import, .takes_all_tracks = true, .show = import};

    return reading_run(&plan, arguments);
}

const struct command import_command = {
    .name = "import",
    .usage = "FILE... -o OUT.sonde [OPTIONS]",
    .summary = "turn any profiles into one recording, which carries its own names",
    .examples = "sonde import teeperf.log --elf app -o app.sonde\n"
                "sonde import profile.sonde --time 1ms..2ms -o part.sonde\n",
    .run = run_import,
};
