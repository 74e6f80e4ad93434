library_files += files(
    'binary.c',
    'credit.c',
    'gmon.c',
    'parse.c',
    'share_out.c',
    'shift.c',
)
