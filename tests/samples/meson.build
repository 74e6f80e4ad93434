unit_tests += files('perf_test.c')
