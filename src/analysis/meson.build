library_files += files(
    'census.c',
    'flat.c',
    'interleave.c',
    'latencies.c',
    'latency.c',
    'neighbours.c',
    'phases.c',
    'profile.c',
    'share.c',
    'summary.c',
    'tree.c',
)
