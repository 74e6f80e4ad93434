capture_files += files(
  'branches.c',
  'compile.c',
  'early_code.c',
  'exclude_lists.c',
  'excluded_hooks.c',
  'invocation.c',
  'naked.c',
  'probe_files.c',
  'sleds.c',
  'xray_exits.c',
)
