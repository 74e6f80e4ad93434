/* Switches that the kernel leaves unreported, which no program can provoke. */
#include "capture/samples/thread_states.h"
#include "unit/unit.h"

#define RUN 1000

/* Twice, a thread runs and is preempted. The kernel may not tell when its second run began. */
static bool warns(uint64_t second_run, bool is_reported)
{
    struct catalog *catalog = catalog_create();
    struct thread_states states = {
        catalog,
        catalog_add_type(catalog, track_type_timed(TRACK_STATES, "waits", UNIT_NANOSECONDS, 0)),
        .sink = &discarding_sink};
    struct watched_thread *thread =
        thread_states_begin(&states, &(struct task){.pid = 1, .tid = 1}, STATE_RUNNING, 0);

    thread_states_leave(&states, thread, false, RUN);
    vector_push(&thread->cause.stack, catalog_add_function(catalog, &(struct function){0}));
    if (is_reported)
        thread_states_run(&states, thread, RUN + 1);
    thread_states_leave(&states, thread, false, RUN + 1 + second_run);
    thread_states_end_all(&states);

    bool has_warning = diagnostics_has_warning(diagnostics_of(catalog), "switches-unreported");
    thread_states_free(&states);
    catalog_free(catalog);
    return has_warning;
}

TEST(time_in_no_state_gets_a_warning_from_one_percent)
{
    assert_false(warns(RUN, true));
    assert_false(warns(RUN / 200, false));
    assert_true(warns(RUN / 50, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_in_no_state_gets_a_warning_from_one_percent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
