library_files += files(
  'archive.c',
  'filters/filter.c',
  'filters/frames.c',
  'filters/short_calls.c',
  'filters/stage.c',
  'filters/window.c',
  'input.c',
  'late_names.c',
  'merge.c',
  'native.c',
  'table.c',
)
