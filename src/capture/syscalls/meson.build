capture_files += files(
  'arguments.c',
  'names.c',
  'requirements.c',
  'signatures.c',
  'syscall_catalog.c',
  'syscall_events.c',
  'syscalls.c',
  'totals.c',
)

if not has_bpf
  capture_files += files('bpf_tracer_absent.c')
  subdir_done()
endif

stand_in_files += files('bpf_tracer_absent.c')

compiled = custom_target(
  input: 'bpf/programs.bpf.c',
  output: 'programs.debug.o',
  depfile: 'programs.d',
  command: bpf_compile,
)
linked = custom_target(input: compiled, output: 'programs.o', command: bpf_link)
skeleton = custom_target(
  input: linked,
  output: 'programs.skel.h',
  command: [bpf_skeleton, 'programs'],
  capture: true,
)
capture_files += [files('bpf_tracer.c'), skeleton]
