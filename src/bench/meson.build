capture_files += files(
  'captured.c',
  'comparison.c',
  'micro.c',
  'paired_runs.c',
  'recorded_run.c',
  'results.c',
  'round.c',
  'ruleset.c',
  'scratch.c',
  'sweep.c',
  'words.c',
  'worker.c',
)
