library_files += files(
    'event_selection.c',
    'perf_data.c',
    'sampled_event.c',
    'samples.c',
    'stack.c',
    'translate.c',
)
