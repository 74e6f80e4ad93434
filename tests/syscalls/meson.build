unit_tests += files('difference_test.c', 'latency_test.c')
