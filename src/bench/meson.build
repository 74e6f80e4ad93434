capture_files += files(
  'comparison.c',
  'micro.c',
  'results.c',
  'round.c',
  'ruleset.c',
  'scratch.c',
  'sweep.c',
  'worker.c',
)
