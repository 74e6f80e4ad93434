library_files += files(
    'bytes.c',
    'child.c',
    'error.c',
    'escape.c',
    'files.c',
    'map.c',
    'memory.c',
    'options.c',
    'outfile.c',
    'text_file.c',
    'units.c',
    'workers.c',
)
