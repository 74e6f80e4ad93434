library_files += files(
    'comparison.c',
    'difference.c',
    'micro.c',
    'round.c',
    'ruleset.c',
    'scratch.c',
    'sweep.c',
    'verdicts.c',
    'worker.c',
)
