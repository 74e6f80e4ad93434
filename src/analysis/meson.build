library_files += files(
    'flat.c',
    'neighbours.c',
    'phases.c',
    'profile.c',
    'share.c',
    'summary.c',
    'tree.c',
)
