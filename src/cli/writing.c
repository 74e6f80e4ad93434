#include "cli/writing.h"

#include "analysis/stats/latencies.h"
#include "os/files.h"
#include "os/outfile.h"

#include <errno.h>
#include <stdio_ext.h>
#include <unistd.h>

static bool check_not_input(const struct reading *reading, const char *path, struct error *error)
{
    if (!input_reads(&reading->input, path))
        return true;

    error_set(error, ERROR_USAGE, "writing %s would destroy a file that is being read", path);
    return error_advise(error, "name another file with -o");
}

bool writing_may_keep_old(const struct reading *reading, const char *path, struct error *error)
{
    AUTO_FREE char *old = text_format("%s.old", path);
    bool ok = access(path, F_OK) != 0 || !input_reads(&reading->input, old);

    if (!ok) {
        error_set(error, ERROR_USAGE, "keeping %s as %s would destroy a file that is being read",
                  path, old);
        error_advise(error, "name another file with -o");
    }
    return ok;
}

bool writing_run(struct reading *reading, const char *path, file_writer *write,
                 const void *settings, struct error *error)
{
    struct outfile outfile;

    if (!check_not_input(reading, path, error) || !outfile_open(&outfile, path, 0666, error))
        return false;

    FILE *file = fdopen(dup(outfile.descriptor), "w");
    if (file)
        __fsetlocking(file, FSETLOCKING_BYCALLER);
    bool ok = file ? write(reading, settings, file, error)
                   : error_set_system(error, "cannot write %s", path);
    if (file && (ferror(file) | fclose(file)) && ok && errno != EPIPE)
        ok = error_set_system(error, "cannot write %s", path);

    /* Again, as binaries are found only while the profile is read. */
    ok = ok && check_not_input(reading, path, error) && outfile_publish(&outfile, false, error);
    outfile_close(&outfile);
    return ok;
}

enum grouping writing_grouping(const struct reading *reading)
{
    const struct stream *stream = reading->pass.stream;

    if (reading->input.paths.count > 1)
        return GROUP_NOTHING;
    return latencies_lack_threads(stream->catalog, stream->choice.type) ? GROUP_PROCESS
                                                                        : GROUP_THREAD;
}

char *writing_title(const struct reading *reading)
{
    const text_list *paths = &reading->input.paths;
    const char *first =
        strcmp(paths->items[0], "-") ? path_base(paths->items[0]) : "standard input";

    if (paths->count == 1)
        return text_copy(first);
    return text_format("%s and %s more", first, units_count(paths->count - 1).text);
}
