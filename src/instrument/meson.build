capture_files += files(
  'compile.c',
  'invocation.c',
  'naked.c',
  'probe_files.c',
  'sleds.c',
)
