library_files += files(
    'census.c',
    'flat.c',
    'interleave.c',
    'neighbours.c',
    'phases.c',
    'profile.c',
    'share.c',
    'summary.c',
    'tree.c',
)
