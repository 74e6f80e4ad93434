unit_tests += files('escape_test.c')
