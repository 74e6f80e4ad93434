#include "cli/diff_side.h"

#include "views/render/trust.h"

/* A range of time is compared as it is. */
static bool is_repeated(const struct stream *stream, const struct filter *filter)
{
    return (stream->choice.type->capabilities & HAS_REPETITIONS) && stream->catalog->phases.count &&
           !filter->time.end;
}

/* A repetition that was cut short is left out, as it lies in no phase. */
static bool open_run(struct pass *pass, struct reading *reading, struct filter *filter,
                     struct error *error)
{
    static char *every_phase[] = {(char *)"*"};

    if (!pass_open(pass, reading, filter, 0, error))
        return false;

    if (!is_repeated(pass->stream, filter) || filter->phases.count ||
        !(pass->stream->choice.type->capabilities & HAS_TIMELINE))
        return true;

    pass_free(pass);
    filter->phases = (text_list){every_phase, COUNT_OF(every_phase)};
    return pass_open(pass, reading, filter, 0, error);
}

static bool is_worth_saying(const struct diff_side_plan *plan, const char *code)
{
    return !plan->is_worth_saying || plan->is_worth_saying(plan->context, code);
}

/* The runs of one side would mostly say the same, but each incomplete one is named. */
static bool is_news(struct diff_side *side, const struct catalog *catalog, const char *code)
{
    uint64_t *first_run = string_map_at(&side->warned, code);

    *first_run = *first_run ? *first_run : side->runs;
    return *first_run == side->runs || !diff_run_is_complete(catalog);
}

static void pass_on_warnings(struct diff *diff, const struct catalog *catalog,
                             const struct diff_side_plan *plan)
{
    caveat_list caveats = trust_caveats(catalog);

    vector_each(caveat, &caveats) {
        const char *code = caveat->message.code;
        if (is_news(&diff->sides[plan->side], catalog, code) && is_worth_saying(plan, code))
            diff_warn(diff, message_about_file(&caveat->message, plan->name), caveat->remedy);
    }
    if (is_worth_saying(plan, "command-failed"))
        diff_warn_of_exit(diff, catalog, plan->name);
    trust_free_caveats(&caveats);
}

bool diff_side_read(struct diff *diff, struct reading *reading, const struct diff_side_plan *plan,
                    struct error *error)
{
    struct filter filter = reading->input.filter;
    struct pass pass = {0};

    bool ok =
        open_run(&pass, reading, &filter, error) && pass_fold(&pass, reading, GROUP_NOTHING, error);

    if (ok && (!plan->skips_incomplete || diff_run_is_complete(pass.stream->catalog))) {
        const text_list *repeated = is_repeated(pass.stream, &filter) ? &filter.phases : NULL;
        ok = diff_add(diff, plan->side, &pass.profile, repeated, plan->name, error) ||
             error_prefix(error, "%s", plan->name);
        if (ok)
            pass_on_warnings(diff, pass.stream->catalog, plan);
    }
    pass_free(&pass);
    reading->input.active_filter = &reading->input.filter;
    return ok;
}
