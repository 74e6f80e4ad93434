library_files += files(
    'control.c',
    'destination.c',
    'family.c',
    'recorder.c',
    'signals.c',
)
