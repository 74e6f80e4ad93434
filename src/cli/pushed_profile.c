#include "cli/pushed_profile.h"

#include "analysis/tree/adaptive.h"
#include "analysis/tree/forest.h"
#include "os/time.h"
#include "views/export/export.h"

static bool write_pprof(struct pushed_profile *pushed, struct input *input, struct stream *stream,
                        struct error *error)
{
    struct forest forest = {0};
    struct profile profile = {0};
    struct tee tee;

    tee_start(&tee);
    forest_start(&forest, stream, GROUP_NOTHING, false, &tee);
    bool ok = stream_drain(stream, &tee.sink, error);
    FILE *file = ok ? open_memstream(&pushed->data, &pushed->size) : NULL;

    if (file) {
        forest_profile(&forest, &profile);
        adaptive_check(&profile);
        ok = pprof_exporter.write(&(struct export_job){stream->catalog, stream->choice.type,
                                                       &input->images, &profile, file, ""},
                                  error);
    }
    if ((file ? ferror(file) | fclose(file) : true) && ok)
        ok = error_set_system(error, "cannot make a profile of %s", input->paths.items[0]);

    tee_free(&tee);
    profile_free(&profile);
    forest_free(&forest);
    return ok;
}

bool pushed_profile_read(struct pushed_profile *profile, struct input *input,
                         void (*show_caveats)(const struct catalog *), struct error *error)
{
    *profile = (struct pushed_profile){0};
    input->wants_only_totals = true;

    struct stream *stream = input_open(input, &input->filter, error);
    bool ok = stream && write_pprof(profile, input, stream, error);
    if (ok && show_caveats)
        show_caveats(stream->catalog);
    if (stream) {
        profile->span = time_span_of(metadata_of(stream->catalog));
        stream->close(stream);
    }
    if (!profile->span.start)
        profile->span.start = time_of_day();
    return ok;
}

bool pushed_profile_make(struct pushed_profile *profile, const char *path, struct error *error)
{
    AUTO_FREE option_group_list groups = {0};
    text_list paths = {(char *[]){(char *)path}, 1};
    struct input input;

    *profile = (struct pushed_profile){0};
    input_start(&input, &groups);
    input.images.is_offline = true;

    bool ok =
        input_prepare(&input, &paths, error) && pushed_profile_read(profile, &input, NULL, error);
    input_free(&input);
    return ok;
}
