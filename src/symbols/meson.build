library_files += files(
    'image.c',
    'library.c',
    'lines.c',
    'list.c',
    'namer.c',
    'names.c',
    'placement.c',
    'table.c',
    'thumb.c',
)
