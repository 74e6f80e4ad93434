/* The table of itm-tools' pcsampl, for scripts that read it. */
#include "model/interrupt.h"
#include "views/report/report_formats.h"

#include <inttypes.h>

static void print_line(const struct profile *profile, const char *name, uint64_t self,
                       const struct output *output)
{
    output_line(output, INK_PLAIN, "%5.2f %s",
                100 * ((double)self / (double)MAX(profile->total, 1)), name);
}

bool report_pcsampl(const struct report *report, const struct output *output, struct error *error)
{
    const struct profile *profile = report->whole.profile;

    if (!track_type_is_sampled(profile->type)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "pcsampl's table is of samples, and this profile has none");
        return error_advise(error, "use --format table, json or csv");
    }
    if (report->is_grouped) {
        error_set(error, ERROR_USAGE, "pcsampl's table has no groups");
        return error_advise(error, "leave out --by; --phase and --thread pick one");
    }

    AUTO_FREE name_total_list totals = flat_by_name(profile);
    uint64_t asleep = 0;
    size_t shown = 0;

    vector_each(total, &totals)
        asleep += strcmp(total->name, SLEEP_LABEL) == 0 ? total->self : 0;
    fputs("    % FUNCTION\n", output->file);
    print_line(profile, "*SLEEP*", asleep, output);
    vector_each(total, &totals) {
        if (strcmp(total->name, SLEEP_LABEL) != 0 && (!report->limit || shown++ < report->limit))
            print_line(profile, total->name, total->self, output);
        free(total->name);
    }
    fprintf(output->file, "-----\n 100%% %" PRIu64 " samples\n", profile->samples);
    return true;
}
