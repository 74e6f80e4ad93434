library_files += files(
    'call_graph.c',
    'census.c',
    'flat.c',
    'hot_spots.c',
    'interleave.c',
    'neighbours.c',
    'phases.c',
    'profile.c',
    'share.c',
    'skid.c',
    'summary.c',
    'tree.c',
)
