capture_files += files(
  'code_lists.c',
  'probed_stack.c',
  'sampled_event.c',
  'sampler.c',
  'samples.c',
  'sampling.c',
  'thread_look.c',
  'thread_states.c',
  'wait_objects.c',
  'wait_stacks.c',
  'waits.c',
  'waits_source.c',
  'watch.c',
)

if not has_bpf
  capture_files += files('bpf_watcher_absent.c')
  subdir_done()
endif

stand_in_files += files('bpf_watcher_absent.c')

compiled = custom_target(
  input: 'bpf/watcher.bpf.c',
  output: 'watcher.debug.o',
  depfile: 'watcher.d',
  command: bpf_compile,
)
linked = custom_target(input: compiled, output: 'watcher.o', command: bpf_link)
skeleton = custom_target(
  input: linked,
  output: 'watcher.skel.h',
  command: [bpf_skeleton, 'watcher_programs'],
  capture: true,
)
capture_files += [files('bpf_watcher.c'), skeleton]
