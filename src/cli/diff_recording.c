#include "cli/diff_recording.h"

#include "cli/console.h"

static volatile sig_atomic_t last_signal;

static void note_interruption(int number)
{
    last_signal = number;
}

static void show_progress(double fraction)
{
    console_progress("comparing", fraction);
}

bool diff_recording_check(const struct paired_plan *plan, struct error *error)
{
    return paired_runs_check(plan, error);
}

bool diff_recording_run(struct paired_plan *plan, struct diff *diff, struct diff_session *session,
                        int *interruption, struct error *error)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};

    /* The runs are in their own process groups, where no signal from the terminal reaches them. */
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction old;
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }

    plan->is_interrupted = &last_signal;
    plan->show_progress = show_progress;
    bool ok = paired_runs_record(plan, diff, session, error);

    console_end_progress();
    *interruption = last_signal;
    return ok;
}
