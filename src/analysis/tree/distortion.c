#include "analysis/tree/distortion.h"

#include "model/preemption.h"

#define WARNING_DISTORTED "probes-distort"

/*
 * What a probe costs in its place differs from the measured cost by a quarter or so, with the code
 * around it. So probes that take a sixth of the time can move 5 points of what is left.
 */
#define NOTABLE_PERCENT 15

/* Fewer take some microseconds in all, and are too few for --adaptive to stop timing any. */
#define FEWEST_PROBES 2000

#define EXCLUDING "leave short and frequent functions out with `sonde cc --exclude-function`"

static const char *choose_remedy(const struct catalog *catalog)
{
    if (metadata_find(metadata_of(catalog), METADATA_PATCHED) &&
        !metadata_find(metadata_of(catalog), METADATA_ADAPTIVE))
        return "record with --adaptive, or patch fewer functions";
    if (catalog_find_type(catalog, TRACK_COUNTS))
        return "have --adaptive time fewer functions, with a longer --short, a smaller --frequent "
               "or less in --keep-timed";

    /* An enclave's dump is made with no recorder. */
    if (!metadata_find(metadata_of(catalog), METADATA_STARTED))
        return EXCLUDING ", or use --adaptive where `sonde record calls` can run";
    return "record with --adaptive, or " EXCLUDING;
}

void distortion_check(const struct profile *profile)
{
    struct diagnostics *diagnostics = diagnostics_of(profile->catalog);
    double cost = 0;
    double left = 0;

    diagnostics_forget(diagnostics, WARNING_DISTORTED);
    if (profile->type->kind != TRACK_CALLS || profile->samples || profile->probe_cost <= 0)
        return;

    /* From the tree, since a raw profile has subtracted nothing. */
    vector_each(node, &profile->tree->nodes) {
        double due = (double)node->overhead / COST_SCALE;
        if (node->parent != NO_NODE) {
            cost += due;
            left += MAX((double)node->self - due, 0);
        }
    }

    /* Sleep, as of an idle pool of threads, makes the shares of the work no truer. */
    double running = (double)processor_time_of(metadata_of(profile->catalog));
    if (running > cost && profile->type->unit == UNIT_NANOSECONDS)
        left = MIN(left, running - cost);

    if (cost >= FEWEST_PROBES * profile->probe_cost &&
        100 * cost >= NOTABLE_PERCENT * (cost + left))
        diagnostics_warn(diagnostics, WARNING_DISTORTED,
                         "probes took {percent:.0}% of the time, so counts are exact but times and "
                         "shares may be far off; {}",
                         100 * cost / (cost + left), choose_remedy(profile->catalog));
}
