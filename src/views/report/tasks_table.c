#include "views/render/table.h"
#include "views/report/waits.h"

static int compare_running(const void *left, const void *right)
{
    const struct thread_times *a = left;
    const struct thread_times *b = right;
    int order = COMPARE(b->states[STATE_RUNNING], a->states[STATE_RUNNING]);

    return order ? order : COMPARE(a->thread, b->thread);
}

static struct result tabulate(const struct waits_view *view, uint64_t running)
{
    const struct wait_profile *waits = view->waits;
    const struct track_type *type = view->choice->type;
    unsigned states = type->capabilities & HAS_ONLY_RUNNING ? 1 : STATES;
    static const char *const headings[STATES] = {"Running", "Ready", "Blocked"};
    AUTO_FREE VECTOR(struct thread_times) tasks = {0};
    struct result result = {waits->catalog};

    vector_each(times, &waits->threads)
        vector_push(&tasks, *times);
    vector_sort(&tasks, compare_running);

    vector_each(times, &tasks) {
        result_add_row(&result);
        result_put(&result, NULL, "Share",
                   cell_share((double)times->states[STATE_RUNNING], (double)running));
        for (unsigned state = 0; state < states; state++)
            result_put(&result, NULL, headings[state],
                       cell_amount(times->states[state], type->clock));
        result_put(
            &result, NULL, "Task",
            cell_text(wait_profile_thread_name(waits, times->thread, &(struct spare_name){0})));
    }
    return result;
}

void waits_print_tasks(const struct waits_view *view, const struct output *output)
{
    const struct wait_profile *waits = view->waits;
    const struct track_type *type = view->choice->type;
    uint64_t running = wait_profile_running(waits);

    fprintf(output->file, "%s task%s; all tasks together ran for %s",
            units_count(waits->threads.count).text, units_plural(waits->threads.count),
            table_figure(cell_with_unit(cell_amount(running, type->clock))).text);
    if (!diagnostics_is_complete(diagnostics_of(waits->catalog)))
        output_put(output, INK_ALARM, " (incomplete)");
    fputc('\n', output->file);

    if (type->capabilities & HAS_ONLY_RUNNING)
        output_line(output, INK_FAINT,
                    "This source sees which task runs, and cannot tell ready from blocked.");
    if (type->capabilities & HAS_SAMPLED_STATES)
        output_line(output, INK_FAINT,
                    "States were sampled, so these are estimates, and single waits are not known.");
    if (waits->threads.count) {
        fputc('\n', output->file);
        table_print(tabulate(view, running), output);
    }
}
