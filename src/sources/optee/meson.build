library_files += files(
    'optee.c',
    'preamble.c',
)
