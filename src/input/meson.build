library_files += files(
  'archive.c',
  'filters/filter.c',
  'filters/frames.c',
  'filters/groups.c',
  'filters/short_calls.c',
  'filters/window.c',
  'input.c',
  'merge.c',
  'outermost.c',
  'selection.c',
)
