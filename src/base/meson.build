library_files += files(
    'bytes.c',
    'child.c',
    'error.c',
    'files.c',
    'map.c',
    'memory.c',
    'options.c',
    'text_file.c',
    'units.c',
    'workers.c',
)
