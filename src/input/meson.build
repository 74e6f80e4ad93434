library_files += files(
    'archive.c',
    'filter.c',
    'filter_frames.c',
    'filter_short_calls.c',
    'filter_window.c',
    'input.c',
    'late_names.c',
    'merge.c',
    'native.c',
    'stage.c',
    'table.c',
)
