#include "views/export/export.h"

#include "views/render/trust.h"

const struct exporter *const exporter_table[] = {
    &folded_exporter,    &svg_exporter, &pprof_exporter, &chrome_exporter, &speedscope_exporter,
    &callgrind_exporter, &dot_exporter, &gmon_exporter,  &lcov_exporter,   NULL,
};

text_list export_caveats(const struct catalog *catalog)
{
    caveat_list caveats = trust_caveats(catalog);
    text_list notes = {0};

    vector_each(caveat, &caveats) {
        vector_push(&notes, text_copy(caveat->message.text));
        if (caveat->remedy)
            text_append(vector_last(&notes), "; ", caveat->remedy);
    }
    trust_free_caveats(&caveats);
    return notes;
}

text_list export_notes(const struct export_job *job)
{
    text_list notes = export_caveats(job->catalog);
    char *cost = trust_describe_cost(job->profile);
    char *preemption = trust_describe_preemption(job->catalog);

    if (cost)
        vector_push(&notes, cost);
    if (preemption)
        vector_push(&notes, preemption);
    if (trust_describe_totals(job->type))
        vector_push(&notes, text_copy(trust_describe_totals(job->type)));
    if (job->profile->is_adaptive)
        vector_push(&notes, text_copy(trust_describe_adaptive(job->profile->choice)));
    return notes;
}
