#include "input/archive.h"

#include "cli/console.h"
#include "cli/writing.h"
#include "os/outfile.h"

#include <unistd.h>

static const struct option_spec archive_options[] = {
    {"output", 'o', OPTION_TEXT, 0, "FILE",
     "the archive to write (default: the profile's name with .archive added)"},
    {0},
};

static bool write_archive(struct reading *reading, const char *path, struct error *error)
{
    struct outfile file;
    size_t binaries = 0;
    if (!writing_may_keep_old(reading, path, error) ||
        !outfile_open(&file, path, OUTFILE_PRIVATE, error))
        return false;

    bool ok = archive_write(&reading->input.current, reading->pass.stream->catalog, file.descriptor,
                            &binaries, error) &&
              outfile_publish(&file, true, error);
    if (ok)
        console_say("wrote %s, with %zu %s", path, binaries, binaries == 1 ? "binary" : "binaries");
    outfile_close(&file);
    return ok;
}

static bool archive(struct reading *reading, void *settings, struct error *error)
{
    const char *output = *(const char **)settings;
    const char *profile = reading->input.paths.items[0];

    if (!output && strcmp(profile, "-") == 0)
        return error_set(error, ERROR_USAGE,
                         "standard input has no name to give the archive: use -o");
    if (output && strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
        return error_set(error, ERROR_USAGE, "an archive is not for a terminal");

    /* Only reading it tells which binaries ran. */
    if (!pass_open(&reading->pass, reading, &reading->input.filter, 0, error) ||
        !pass_drain(&reading->pass, &discarding_sink, false, error))
        return false;

    if (input_has_format_settings(&reading->input))
        diagnostics_warn(
            diagnostics_of(reading->pass.stream->catalog), "archive-lacks-options",
            "an archive does not keep the options of a format: give them again to read it");

    AUTO_FREE char *path = output ? text_copy(output) : text_format("%s.archive", profile);
    return write_archive(reading, path, error);
}

static int run_archive(char **arguments)
{
    const char *path = NULL;
    struct reading_plan plan = {
        &archive_command,       archive_options,          (void *)&path,  .reads_one_file = true,
        .has_no_filters = true, .takes_all_tracks = true, .show = archive};

    return reading_run(&plan, arguments);
}

const struct command archive_command = {
    .name = "archive",
    .usage = "[FILE] [-o OUT] [OPTIONS]",
    .summary = "bundle a profile with its binaries, to read on another machine",
    .examples = "sonde archive && sonde report profile.sonde.archive\n"
                "sonde archive ptout.sideband --sysroot /mnt/target -o crash.archive\n",
    .run = run_archive,
};
