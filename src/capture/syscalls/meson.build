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

if has_bpf
  capture_files += [files('bpf_tracer.c'), bpf_skeletons['programs']]
  stand_in_files += files('bpf_tracer_absent.c')
else
  capture_files += files('bpf_tracer_absent.c')
endif
