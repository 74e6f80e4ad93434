unit_tests += files('perf_test.c', 'thread_states_test.c', 'unwind_table_test.c')
