library_files += files(
  'bytes.c',
  'error.c',
  'escape.c',
  'graph.c',
  'map.c',
  'memory.c',
  'options.c',
  'string_map.c',
  'units.c',
)
