# Each file NAME_test.c becomes a cmocka program, which test_units.py runs.
unit_tests = []

subdir('fuzz')
subdir('unit')
subdir('syscalls')
subdir('swo')
subdir('samples')

cmocka = dependency('cmocka')
foreach source : unit_tests
  executable(import('fs').stem(source), source, dependencies: [libsonde, cmocka])
endforeach
