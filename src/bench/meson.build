capture_files += files(
  'comparison.c',
  'difference.c',
  'micro.c',
  'results.c',
  'round.c',
  'ruleset.c',
  'scratch.c',
  'sweep.c',
  'worker.c',
)
