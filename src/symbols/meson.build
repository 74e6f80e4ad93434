library_files += files(
    'image.c',
    'library.c',
    'kernel.c',
    'lines.c',
    'list.c',
    'namer.c',
    'names.c',
    'table.c',
    'unwind.c',
)
