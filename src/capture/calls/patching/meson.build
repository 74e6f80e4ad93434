capture_files += files(
  'agent_image.c',
  'areas.c',
  'binaries.c',
  'code_pages.c',
  'draft.c',
  'handover.c',
  'installation.c',
  'memory_map.c',
  'outcome.c',
  'patcher.c',
  'registers_aarch64.c',
  'registers_x86_64.c',
  'remote_call.c',
  'resume_points.c',
  'roster.c',
  'thread_key.c',
  'tracee.c',
)

if not has_bpf
  capture_files += files('uprobes_absent.c')
  subdir_done()
endif

stand_in_files += files('uprobes_absent.c')

compiled = custom_target(
  input: 'bpf/traps.bpf.c',
  output: 'traps.debug.o',
  depfile: 'traps.d',
  command: bpf_compile,
)
linked = custom_target(input: compiled, output: 'traps.o', command: bpf_link)
skeleton = custom_target(
  input: linked,
  output: 'traps.skel.h',
  command: [bpf_skeleton, 'trap_programs'],
  capture: true,
)
capture_files += [files('uprobes.c'), skeleton]
