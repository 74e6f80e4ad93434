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

if has_bpf
  capture_files += [files('uprobes.c'), bpf_skeletons['trap_programs']]
  stand_in_files += files('uprobes_absent.c')
else
  capture_files += files('uprobes_absent.c')
endif
