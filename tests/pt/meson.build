executable(
  'sonde',
  'tools/stand_in.c',
  objects: sonde.extract_all_objects(recursive: false),
  dependencies: libsonde,
  link_args: [
    '-Wl,--wrap=pt_kernel_pmu,--wrap=pt_session_open',
    '-Wl,--wrap=pt_synthesize_kernel,--wrap=perf_event_try',
  ],
)
executable('kernel_code', 'tools/kernel_code.c', dependencies: libsonde)
