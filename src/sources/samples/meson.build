library_files += files(
    'perf_data.c',
    'sampled_event.c',
    'samples.c',
    'stack.c',
    'translate.c',
)
