library_files += files(
    'description.c',
    'gdb.c',
    'remote.c',
    'target.c',
    'viewer.c',
)
