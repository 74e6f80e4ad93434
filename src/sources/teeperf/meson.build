library_files += files(
    'header.c',
    'records.c',
    'teeperf.c',
)
