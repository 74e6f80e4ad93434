unit_tests += files('escape_test.c', 'gate_test.c', 'recording_test.c', 'sort_test.c')
