library_files += files(
  'bytes.c',
  'error.c',
  'escape.c',
  'graph.c',
  'map.c',
  'memory.c',
  'options.c',
  'units.c',
)
