#include "model/diagnostics.h"

#define MOST_WARNINGS 100

static void free_gap(struct gap *gap)
{
    message_free(&gap->cause);
    free(gap->remedy);
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    vector_each(gap, &diagnostics->gaps)
        free_gap(gap);
    vector_free(&diagnostics->gaps);
    message_list_free(&diagnostics->warnings);
}

struct gap *diagnostics_add_gaps(struct diagnostics *diagnostics, struct message cause,
                                 const char *remedy, uint64_t count, uint64_t lost)
{
    pthread_mutex_lock(&diagnostics->lock);
    size_t index = 0;
    while (index < diagnostics->gaps.count &&
           !message_is_same(&diagnostics->gaps.items[index].cause, &cause))
        index++;

    struct gap *gap = vector_reach(&diagnostics->gaps, index);
    if (gap->cause.code)
        message_free(&cause);
    else
        *gap = (struct gap){cause, text_copy(remedy)};
    gap->count += count;
    gap->lost += lost;
    diagnostics->changes++;
    pthread_mutex_unlock(&diagnostics->lock);
    return gap;
}

bool diagnostics_add_warning(struct diagnostics *diagnostics, struct message warning)
{
    pthread_mutex_lock(&diagnostics->lock);
    bool is_new = diagnostics->warnings.count <= MOST_WARNINGS;
    vector_each(known, &diagnostics->warnings)
        is_new = is_new && strcmp(known->text, warning.text) != 0;

    bool is_last = diagnostics->warnings.count == MOST_WARNINGS;
    if (is_new) {
        vector_push(&diagnostics->warnings,
                    is_last ? MESSAGE("more-warnings", "further warnings are left out") : warning);
        diagnostics->changes++;
    }
    if (!is_new || is_last)
        message_free(&warning);
    pthread_mutex_unlock(&diagnostics->lock);
    return is_new;
}

bool diagnostics_has_warning(const struct diagnostics *diagnostics, const char *code)
{
    vector_each(warning, &diagnostics->warnings) {
        if (strcmp(warning->code, code) == 0)
            return true;
    }
    return false;
}

void diagnostics_forget(struct diagnostics *diagnostics, const char *code)
{
    pthread_mutex_lock(&diagnostics->lock);
    for (size_t i = diagnostics->gaps.count; i-- > 0;) {
        if (strcmp(diagnostics->gaps.items[i].cause.code, code) == 0) {
            free_gap(&diagnostics->gaps.items[i]);
            vector_remove(&diagnostics->gaps, i);
        }
    }
    for (size_t i = diagnostics->warnings.count; i-- > 0;) {
        struct message *warning = &diagnostics->warnings.items[i];
        if (strcmp(warning->code, code) == 0 && !message_field(warning, "file")) {
            message_free(warning);
            vector_remove(&diagnostics->warnings, i);
        }
    }
    pthread_mutex_unlock(&diagnostics->lock);
}

bool diagnostics_check_limit(struct diagnostics *diagnostics, uint64_t count, uint64_t limit,
                             const char *things)
{
    if (count >= limit)
        diagnostics_warn(diagnostics, "past-limit", "it goes past the limit of {limit} {things}",
                         limit, things);
    return count < limit;
}

struct gap diagnostics_all_gaps(const struct diagnostics *diagnostics)
{
    struct gap all = {0};

    vector_each(gap, &diagnostics->gaps) {
        all.count += gap->count;
        all.lost += gap->lost;
    }
    return all;
}

bool diagnostics_is_complete(const struct diagnostics *diagnostics)
{
    return !diagnostics->is_cut && !diagnostics_all_gaps(diagnostics).count;
}
