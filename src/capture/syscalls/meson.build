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

# Nothing links this. It keeps the stand-in from falling behind its header.
static_library(
  'without_bpf_tracer',
  'bpf_tracer_absent.c',
  include_directories: include_directories('../..'),
  build_by_default: get_option('tests'),
)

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
