library_files += files(
    'image.c',
    'library.c',
    'lines.c',
    'list.c',
    'namer.c',
    'names.c',
    'table.c',
    'thumb.c',
)
