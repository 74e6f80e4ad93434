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

if has_bpf
  capture_files += [files('bpf_watcher.c'), bpf_skeletons['watcher_programs']]
  stand_in_files += files('bpf_watcher_absent.c')
else
  capture_files += files('bpf_watcher_absent.c')
endif
